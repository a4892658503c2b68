// Whose part of the data each worker trains on next. Without takeover it is always its own. With
// it, a live worker may borrow an absent one's part for a window, so no batch is trained on twice.
#pragma once

#include "actors/server/server_state.hpp"

namespace parasol {

/// The part that the worker's current or next window trains on.
inline int part_of(const ServerState& state, int worker) {
  const int borrowed = state.workers[worker].borrowed;
  return borrowed < 0 ? worker : borrowed;
}

/// The same, or else its client's.
inline int data_of(const ServerState& state, int worker) {
  const int client = state.workers[worker].client;
  return client < 0 ? part_of(state, worker) : client;
}

/// Hands back the part that the worker has borrowed, if any.
void release_part(ServerState& state, int worker);

/// Gives the worker the least advanced of the parts that it may take. False if none has data left.
bool assign_part(const Training& training, ServerState& state, int worker);

/// Whether some worker's data are up for borrowing, or borrowed.
bool parts_are_shared(const Training& training, const ServerState& state);

}  // namespace parasol
