#pragma once

#include <cstdint>
#include <vector>

#include "actors/logging/rows.hpp"
#include "actors/machines/roster.hpp"
#include "actors/training.hpp"
#include "data/runfile/schema.hpp"

namespace parasol {

/// What the server found as it took a commit.
struct CommitFacts {
  std::int64_t version = 0;
  std::int64_t pulled = 0;
  double distance = 0;
  double norm = 0;
  bool applied = false;
  double time = 0;
  double wall_time = 0;
};

/// Defines the run file's tables, turns the server's events into their rows, and thins them.
class Recorder {
 public:
  /// A replay is not `timed`: how long windows took is the original's to tell.
  Recorder(const Training& training, bool timed) : training_(&training), timed_(timed) {}

  /// In the order of TableId.
  std::vector<Table> tables() const;

  /// `index` counts the run's commits from 0.
  void commit(std::int64_t index, const Commit& commit, const CommitFacts& facts,
              const std::vector<double>& metrics, const WindowTiming& timing);
  /// The window's first step is the worker's `own_index`-th, and the run's `index`-th.
  void steps(const Push& push, std::int64_t own_index, std::int64_t index);
  void centre(std::int64_t version, const Tensor& weights);
  void input(Input kind, int worker, double time, std::uint32_t hash);
  void extension(double before, double after);
  void workers(const Roster& roster);

  Rows& rows() { return rows_; }

 private:
  bool kept(std::int64_t index) const { return index % training_->log_every == 0; }

  const Training* training_;
  bool timed_;
  Rows rows_;
};

}  // namespace parasol
