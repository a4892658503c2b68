#include "actors/server/pace.hpp"

#include <algorithm>
#include <optional>

#include "actors/server/assignment.hpp"

namespace parasol {
namespace {

double workers_at_work(const Training& training, const ServerState& state) {
  const double now = state.progress.time;
  const auto paused = std::ranges::count_if(training.pauses, [&](const Interval& pause) {
    return pause.from <= now && now < pause.until && state.workers[pause.worker].working;
  });
  return static_cast<double>(state.workers.live() - std::ssize(state.parked) - paused);
}

}  // namespace

void measure_pace(ServerState& state, const Commit& commit) {
  WorkerRecord& record = state.workers[commit.worker];
  if (commit.samples == 0) return;
  if (record.steps == commit.steps) ++state.committers;
  const double measured = static_cast<double>(state.progress.samples - record.samples_at_start) /
                          static_cast<double>(commit.samples);
  // One stalled window must not make the next race through the schedule.
  record.pace = std::min(measured, std::max<double>(record.measured_pace, state.committers));
  record.measured_pace = measured;
}

void set_paces(const Training& training, const ServerState& state, std::span<Centre> answers) {
  const double live = state.workers.live();
  std::optional<double> at_work;
  for (Centre& answer : answers) {
    const WorkerRecord& record = state.workers[answer.worker];
    if (training.equal_pace) {
      answer.pace = live;
    } else if (training.local_epochs > 0 &&
               (training.has_clients() || training.rule->synchronous())) {
      // Each window stands for a round, however long it is.
      answer.pace =
          live * training.batches.mean_examples() /
          static_cast<double>(training.batches.examples_of(data_of(state, answer.worker)));
    } else if (training.rule->synchronous() || training.has_clients()) {
      // Everyone takes as many steps in a round, however fast they are.
      const int part = data_of(state, answer.worker);
      answer.pace = live * training.mean_batch / training.batches.mean_batch(part);
    } else if (record.commits >= 2) {
      answer.pace = record.pace;
    } else {
      // A first window may end before the others' do, so it tells nothing yet.
      if (!at_work) at_work = workers_at_work(training, state);
      const auto& speeds = training.relative_speeds;
      const double speed = speeds.empty() ? 1 : speeds[static_cast<std::size_t>(answer.worker)];
      answer.pace = std::max(1.0, *at_work / speed);
    }
  }
}

}  // namespace parasol
