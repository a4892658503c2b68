#pragma once

// A worker reads no shared counter. Inside a window it follows the schedule by its pace: the
// samples that all workers process for each of its own.

#include <span>

#include "actors/server/server_state.hpp"

namespace parasol {

/// Notes what the others did during the window of a commit that has just been counted.
void measure_pace(ServerState& state, const Commit& commit);

/// For the windows that these answers begin, once the command that led to them has been followed.
void set_paces(const Training& training, const ServerState& state, std::span<Centre> answers);

}  // namespace parasol
