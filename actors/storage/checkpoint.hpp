#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "actors/clocks/clock.hpp"
#include "actors/machines/server_state.hpp"
#include "actors/machines/worker.hpp"
#include "actors/runtime/evaluator.hpp"
#include "data/runfile/schema.hpp"

namespace parasol {

/// A run at rest. Random streams have no state, and rules keep theirs in the hosts' stores.
struct Checkpoint {
  std::string run_id;
  /// The rows that the run file had; any later ones are dropped on resuming.
  RowCounts rows;
  Budget budget;
  /// Finished, if that budget was already spent.
  Ending ending;
  std::vector<double> latest_evaluation;
  ClockState clock;
  ServerState server;
  std::vector<WorkerState> workers{};
  std::vector<Replica> replicas{};
  /// `server` is shard 0.
  std::vector<ServerState> other_shards{};
  TargetSearch search{};
};

void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// Throws InputError if the file is damaged.
Checkpoint load_checkpoint(const std::filesystem::path& path);

}  // namespace parasol
