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
  const auto gone = std::ranges::count_if(state.roster.seats(), [](const Seat& seat) {
    return !seat.standing.present && !seat.standing.expected && !seat.standing.retired;
  });
  if (gone > 0 && !training.analytic() && training.batches.partition != Partition::none) {
    found.push_back(
        fmt::format("{} of {} workers crashed for good, and nobody took over their data; with "
                    "data.partition none every worker sees all of it",
                    gone, training.workers()));
  }
  return found;
}

}  // namespace parasol
