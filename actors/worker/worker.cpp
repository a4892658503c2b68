#include "actors/worker/worker.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace parasol {
namespace {

[[noreturn]] void throw_error_of(const Replica& replica) {
  const std::string text = fmt::format("at step {}: {}", replica.step, replica.error);
  if (!replica.exception) throw std::runtime_error(text);
  try {
    std::rethrow_exception(replica.exception);
  } catch (...) {
    std::throw_with_nested(std::runtime_error(text));
  }
}

}  // namespace

Worker::Worker(const Training& training, int id)
    : training_(training), job_(std::make_shared<WindowJob>(training, id)) {}

void Worker::restore(WorkerState state, Replica replica) {
  state_ = std::move(state);
  job_ = std::make_shared<WindowJob>(training_, id(), std::move(replica));
}

WindowTiming Worker::close_window(const Trained& trained) {
  Replica& replica = job_->state();
  if (!replica.error.empty()) throw_error_of(replica);
  const auto steps = replica.steps_of_job();
  const std::size_t timed = std::min(trained.step_times.size(), steps.size());
  for (std::size_t i = 0; i < timed; ++i) steps[i].time = trained.step_times[i];

  WindowTiming timing = trained.timing;
  const double gap = std::max(0.0, timing.start - state_.idle_since);
  timing.transfer = std::exchange(state_.transfer, 0);
  timing.waiting = std::max(0.0, gap - timing.transfer);
  state_.idle_since = timing.start + timing.computing;
  return timing;
}

}  // namespace parasol
