#pragma once

#include <cstdint>
#include <vector>

#include "actors/logging/rows.hpp"
#include "actors/machines/roster.hpp"
#include "actors/training.hpp"

namespace parasol {

/// A pull that the rule has not yet allowed.
struct ParkedPull {
  int worker = 0;
  /// False for the pull that comes between a window and its commit.
  bool starts_window = true;
  double transfer = 0;
};

struct ServerState {
  Tensor centre;
  std::uint32_t hash = 0;
  OptimizerState optimizer;
  TensorStore store;
  Roster roster;
  std::vector<Commit> held;
  std::vector<ParkedPull> parked;
  Progress progress;
  /// The epochs or steps now in force; a resumed run may raise them.
  double length = never;
  std::int64_t held_samples = 0;
  /// Committed samples that are not held: the server's place in the schedule.
  std::int64_t settled_samples = 0;
  /// The counts at the last evaluation.
  Progress evaluated{.version = -1};
  /// The counts when the first worker retired; no commits if none has.
  Progress first_retirement;
};

/// Things that make the finished run's result misleading, each as a sentence for the user.
std::vector<std::string> distortions(const Training& training, const ServerState& state);

}  // namespace parasol
