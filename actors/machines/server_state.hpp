#pragma once

#include <cstdint>
#include <vector>

#include "actors/ending.hpp"
#include "actors/logging/rows.hpp"
#include "actors/machines/context.hpp"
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

/// One shard's.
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
  /// The model's, on shard 0.
  Tensor buffers;
  int lent_parts = 0;
  /// The workers that have made a commit.
  int committers = 0;
  /// On shard 0: the next evaluation's Snapshot::earlier.
  std::vector<Snapshot> unevaluated;

  /// For peers: the letters, jobs and starts that have no account yet.
  std::int64_t causes_pending = 0;
  bool moved_since_evaluation = false;

  /// `part` is the worker whose data the commit was trained on.
  void count_commit(const Commit& commit, int part, const WindowTiming& timing);
  /// Moves the buffers towards a worker's, so that all live workers together replace them once.
  void take_buffers(const Tensor& theirs);
};

/// Running, unless the budget is spent or nothing can happen any more.
Ending ending_of(const Training& training, const ServerState& state);

/// Things that make the finished run's result misleading, each as a sentence for the user.
std::vector<std::string> distortions(const Training& training, const ServerState& state);

}  // namespace parasol
