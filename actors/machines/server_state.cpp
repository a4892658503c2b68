#include "actors/machines/server_state.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace parasol {

std::vector<std::string> distortions(const Training& training, const ServerState& state) {
  std::vector<std::string> found;
  const Progress& first = state.first_retirement;
  const Progress& last = state.progress;
  // One last commit from each of the others is how every such run ends.
  if (first.commits > 0 && last.commits - first.commits > training.workers() &&
      first.time < 0.8 * last.time) {
    found.push_back(fmt::format(
        "the first worker retired {:.0f}% into the run, so the rest had fewer workers and lower "
        "staleness; max-time or max-samples keeps all of them working",
        100 * first.time / last.time));
  }
  const auto& seats = state.roster.seats();
  const auto gone = std::ranges::count_if(seats, [](const Seat& seat) {
    return !seat.standing.present && !seat.standing.expected && !seat.standing.retired;
  });
  const bool has_parts = !training.analytic() && training.batches.partition != Partition::none;
  if (gone > 0 && (has_parts || state.length != never)) {
    found.push_back(fmt::format("{} of {} workers crashed for good, and nobody took over their {}",
                                gone, training.workers(), has_parts ? "data" : "remaining steps"));
  }
  if (const auto silent = std::ranges::count(seats, 0, &Seat::commits); silent > 0) {
    found.push_back(fmt::format("{} of {} workers had made no commit when the run ended", silent,
                                training.workers()));
  }
  const std::int64_t horizon = training.schedule.horizon;
  const std::int64_t overshoot = training.window * training.batches.batch_size;
  if (training.schedule.ends_at_zero() && last.samples > horizon + overshoot) {
    found.push_back(
        fmt::format("the learning rate was 0 after {} of the {} samples; raise schedule.samples",
                    horizon, last.samples));
  }
  return found;
}

}  // namespace parasol
