#include "actors/machines/worker.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace parasol {

using Phase = WorkerState::Phase;

Worker::Worker(const Training& training, int id, WorkerState state, Replica replica)
    : training_(&training),
      id_(id),
      state_(state),
      job_(std::make_shared<WindowJob>(training, id, std::move(replica))) {}

void Worker::handle(const Centre& centre, Context& context) {
  Replica& replica = job_->state();
  if (!replica.pulled.defined()) state_.idle_since = context.now() - centre.transfer;
  state_.transfer += centre.transfer;
  replica.pulled = centre.weights;
  replica.schedule_position = centre.samples;
  replica.live_workers = centre.live_workers;
  replica.cursor.quota = centre.cursor.quota;

  if (state_.phase == Phase::awaiting_pull) {
    // The server's count does not yet hold the window that is about to be committed.
    replica.schedule_position += replica.window_samples;
    push(job_->make_payload(), context);
    if (!replica.cursor.exhausted()) begin_window(context);
    return;
  }
  replica.cursor = centre.cursor;
  replica.step = centre.step;
  replica.fresh_pull = true;
  begin_window(context);
}

void Worker::handle(const Trained& trained, Context& context) {
  Replica& replica = job_->state();
  if (!replica.error.empty()) {
    throw std::runtime_error(fmt::format("at step {}: {}", replica.step, replica.error));
  }
  const std::size_t timed = std::min(trained.step_times.size(), replica.window_steps.size());
  for (std::size_t i = 0; i < timed; ++i) replica.window_steps[i].time = trained.step_times[i];

  WindowTiming& timing = state_.timing = trained.timing;
  timing.transfer = std::exchange(state_.transfer, 0);
  timing.waiting = std::max(0.0, timing.start - state_.idle_since - timing.transfer);
  state_.idle_since = timing.start + timing.computing;

  if (replica.diverged() || training_->rule_info.exchange == Exchange::commit_then_pull) {
    push(std::exchange(replica.payload, {}), context);
  } else {
    state_.phase = Phase::awaiting_pull;
    context.send(Pull{.worker = id_});
  }
}

void Worker::handle(const Crash& /*crash*/, Context& /*context*/) {
  // The job may still be on a compute thread. It keeps the old replica, which nobody will read.
  job_->cancel();
  *this = Worker(*training_, id_);
}

void Worker::begin_window(Context& context) {
  Replica& replica = job_->state();
  replica.window_samples = 0;
  replica.window_timing = {};
  replica.window_done = false;
  state_.phase = Phase::training;
  context.train(job_);
}

void Worker::push(Payload payload, Context& context) {
  Replica& replica = job_->state();
  Push message{.worker = id_, .timing = state_.timing};
  static_cast<Payload&>(message.commit) = std::move(payload);
  message.commit.worker = id_;
  message.commit.steps = std::ssize(replica.window_steps);
  message.commit.samples = replica.window_samples;
  message.steps = std::exchange(replica.window_steps, {});
  state_.phase = Phase::awaiting_start;
  context.send(std::move(message));
}

}  // namespace parasol
