#include "actors/server/assignment.hpp"

#include <algorithm>
#include <utility>

namespace parasol {

void release_part(ServerState& state, int worker) {
  const int part = std::exchange(state.workers[worker].borrowed, -1);
  if (part < 0) return;
  state.workers[part].lent = false;
  --state.lent_parts;
}

bool parts_are_shared(const Training& training, const ServerState& state) {
  return training.takeover && !training.has_clients() &&
         (state.workers.absent() > 0 || state.lent_parts > 0);
}

bool assign_part(const Training& training, ServerState& state, int worker) {
  int chosen = -1;
  double least_epochs = never;
  const auto consider = [&](int part) {
    const WorkerRecord& owner = state.workers[part];
    if (owner.lent || owner.cursor.position >= training.batches.quota(part, state.length)) return;
    const double epochs = static_cast<double>(owner.cursor.position) /
                          static_cast<double>(training.batches.quota(part, 1));
    if (epochs >= least_epochs) return;
    chosen = part;
    least_epochs = epochs;
  };
  consider(worker);
  if (parts_are_shared(training, state)) {
    std::ranges::for_each(state.workers.absentees(), consider);
  }
  if (chosen >= 0 && chosen != worker) {
    state.workers[worker].borrowed = chosen;
    state.workers[chosen].lent = true;
    ++state.lent_parts;
  }
  return chosen >= 0;
}

}  // namespace parasol
