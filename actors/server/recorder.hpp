#pragma once

#include <cstdint>
#include <vector>

#include "actors/protocol/shard_messages.hpp"
#include "actors/protocol/training.hpp"
#include "actors/server/worker_table.hpp"
#include "data/runfile/schema.hpp"

namespace parasol {

/// Defines the run file's tables, turns the server's events into their rows, and thins them.
class Recorder {
 public:
  /// A replay is not `timed`: how long windows took is the original's to tell.
  Recorder(const Training& training, bool timed) : training_(&training), timed_(timed) {}

  /// In the order of TableId.
  std::vector<Table> tables() const;

  /// `progress` already counts this commit.
  void commit(const Commit& commit, const CommitFacts& facts, const WindowTiming& timing,
              const Progress& progress, const Client& client = {});
  /// The window's first step is the worker's `own_index`-th, and the run's `index`-th.
  void steps(int worker, const std::vector<StepRecord>& steps, std::int64_t own_index,
             std::int64_t index);
  void centre(std::int64_t version, const Tensor& weights);
  void input(const ShardCommand& command, std::uint32_t hash);
  /// For tables that have been through with_causes().
  void input(const ShardCommand& command, std::uint32_t hash, int cause);
  void extension(double before, double after);
  void workers(const WorkerTable& workers);

  Rows& rows() { return rows_; }

 private:
  bool kept(std::int64_t index) const { return index % training_->log_every == 0; }

  const Training* training_;
  bool timed_;
  Rows rows_;
};

/// Adds order/cause, without which a run of peers cannot be replayed.
std::vector<Table> with_causes(std::vector<Table> tables);

}  // namespace parasol
