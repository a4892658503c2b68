#pragma once

// A worker reads no shared counter. Inside a window it follows the schedule by its pace: the
// samples that all workers process for each of its own.

#include "actors/machines/server_state.hpp"

namespace parasol {

/// Notes what the others did during the window of a commit that has just been counted.
void measure_pace(ServerState& state, const Commit& commit);

/// For the worker's next window, on that part of the data.
double expected_pace(const Training& training, const ServerState& state, int worker, int part);

}  // namespace parasol
