#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "actors/collector/evaluator.hpp"
#include "actors/executors/executor.hpp"
#include "actors/server/server_state.hpp"
#include "data/runfile/schema.hpp"

namespace parasol {

/// A quiescent run. Random streams have no state, and rules keep theirs in the hosts' stores.
struct Checkpoint {
  std::string run_id;
  /// The rows that the run file had; any later ones are dropped on resuming.
  RowCounts rows;
  Budget budget;
  /// Finished, if that budget was already spent.
  StopReason stop;
  std::vector<double> latest_evaluation;
  ExecutorState executor;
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
