#include "actors/machines/pace.hpp"

#include <algorithm>

namespace parasol {

void measure_pace(ServerState& state, const Commit& commit) {
  Seat& seat = state.roster[commit.worker];
  if (seat.commits == 1) ++state.committers;
  const double measured = static_cast<double>(state.progress.samples - seat.samples_at_start) /
                          static_cast<double>(commit.samples);
  // One stalled window must not make the next race through the schedule.
  seat.pace = std::min(measured, std::max<double>(seat.measured_pace, state.committers));
  seat.measured_pace = measured;
}

double expected_pace(const Training& training, const ServerState& state, int worker, int part) {
  const double live = state.roster.live();
  if (training.equal_pace) return live;
  // Everyone takes as many steps in a round, however fast they are.
  if (training.rule->synchronous())
    return live * training.mean_batch / training.batches.mean_batch(part);
  const Seat& seat = state.roster[worker];
  if (seat.commits >= 2) return seat.pace;
  // The first window ends before the others' may have. Until the second has, all are taken to be at
  // work, as far as that can put a window only a little ahead in the schedule.
  constexpr double most_ahead = 0.07;
  const Schedule& schedule = training.schedule;
  const double span = std::max({schedule.horizon, schedule.warmup, schedule.every});
  const double window = static_cast<double>(training.window) * training.batches.mean_batch(part);
  return std::max(seat.pace, std::min(live, most_ahead * span / window));
}

}  // namespace parasol
