#include "actors/machines/pace.hpp"

#include <algorithm>
#include <optional>

namespace parasol {
namespace {

double workers_at_work(const Training& training, const ServerState& state) {
  const double now = state.progress.time;
  const auto paused = std::ranges::count_if(training.pauses, [&](const Spell& pause) {
    return pause.from <= now && now < pause.until && state.roster[pause.worker].working;
  });
  return static_cast<double>(state.roster.live() - std::ssize(state.parked) - paused);
}

}  // namespace

void measure_pace(ServerState& state, const Commit& commit) {
  Seat& seat = state.roster[commit.worker];
  if (seat.commits == 1) ++state.committers;
  const double measured = static_cast<double>(state.progress.samples - seat.samples_at_start) /
                          static_cast<double>(commit.samples);
  // One stalled window must not make the next race through the schedule.
  seat.pace = std::min(measured, std::max<double>(seat.measured_pace, state.committers));
  seat.measured_pace = measured;
}

void set_paces(const Training& training, const ServerState& state, std::span<Centre> answers) {
  const double live = state.roster.live();
  std::optional<double> at_work;
  for (Centre& answer : answers) {
    const Seat& seat = state.roster[answer.worker];
    if (training.equal_pace) {
      answer.pace = live;
    } else if (training.rule->synchronous()) {
      // Everyone takes as many steps in a round, however fast they are.
      const int part = answer.borrowed < 0 ? answer.worker : answer.borrowed;
      answer.pace = live * training.mean_batch / training.batches.mean_batch(part);
    } else if (seat.commits >= 2) {
      answer.pace = seat.pace;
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
