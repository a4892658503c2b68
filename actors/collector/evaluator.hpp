#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "actors/collector/row_queue.hpp"
#include "actors/protocol/context.hpp"
#include "actors/protocol/training.hpp"
#include "actors/runtime/compute_pool.hpp"

namespace parasol {

/// The one search for where Training::eval_target was reached.
struct TargetSearch {
  bool done = false;
  /// The rows that it added to evals/, and the row after them for as long as that is the last.
  std::int64_t rows = 0;
  std::vector<double> next_row{};
};

/// Whether to interrupt the run, given a snapshot's metrics.
using PausesAfter = std::function<bool(const Snapshot&, const std::vector<double>&)>;

/// The reason of a run that was interrupted so.
inline constexpr std::string_view paused_by_tuning = "paused by tuning";

/// Evaluates snapshots on the compute pool, outside the run's clock, logs them in order, and ends
/// the run at its target. When it falls behind, submit() waits.
class Evaluator {
 public:
  Evaluator(const Training& training, ComputePool& pool, RowQueue& queue, Control& control,
            std::vector<double> latest, TargetSearch search, PausesAfter pauses_after);
  ~Evaluator() { drain(); }

  void submit(Snapshot snapshot);
  /// Returns once every submitted snapshot is logged.
  void drain();

  /// The metrics of the last logged evaluation; empty before the first.
  std::vector<double> latest() const;
  TargetSearch search() const;

 private:
  struct Result {
    Snapshot snapshot;
    /// Empty if the evaluation threw.
    std::vector<double> metrics{};
    /// The metrics of some of the snapshot's `earlier`, by their place there.
    std::map<std::size_t, std::vector<double>> earlier{};
  };

  void evaluate(std::int64_t ticket, Snapshot snapshot);
  /// Evaluates as few as it takes to find where the target is reached.
  std::map<std::size_t, std::vector<double>> bisect(const std::vector<Snapshot>& snapshots) const;
  void log(const Result& result);

  const Training& training_;
  ComputePool& pool_;
  RowQueue& queue_;
  Control& control_;
  mutable std::mutex mutex_;
  std::condition_variable logged_one_;
  std::int64_t submitted_ = 0;
  std::int64_t logged_ = 0;
  std::map<std::int64_t, Result> early_;
  std::vector<double> latest_;
  TargetSearch search_;
  PausesAfter pauses_after_;
};

/// The objective's metrics.
std::vector<double> evaluate_on_device(const Training& training, ModelState model);
/// With the buffers that an evaluation would use.
ModelState exported(const Training& training, ModelState model);

/// How the reason begins when a run ends at its target.
inline constexpr std::string_view target_reached = "reached the target";

/// Whether these metrics meet the training's target, if it has one.
bool meets_target(const Training& training, const std::vector<double>& metrics);

}  // namespace parasol
