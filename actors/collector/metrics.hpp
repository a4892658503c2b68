#pragma once

#include "actors/collector/evaluator.hpp"
#include "actors/runtime/stopwatch.hpp"

namespace parasol {

/// Takes the server's rows to the collector's queue, and its snapshots to the evaluator.
class Metrics final : public MetricsSink {
 public:
  /// With `waits_for_evaluations`, how far a run gets does not depend on how long one takes.
  Metrics(RowQueue& queue, Evaluator& evaluator, bool waits_for_evaluations)
      : queue_(queue), evaluator_(evaluator), waits_(waits_for_evaluations) {}

  double wall_time() const override { return wall_.seconds(); }
  void record(Rows& rows, const Progress& progress) override { queue_.add(rows, progress); }
  void evaluate(Snapshot snapshot) override {
    evaluator_.submit(std::move(snapshot));
    if (waits_) evaluator_.drain();
  }

  /// Called last before training, so that setting up is no part of `wall_time`.
  void reset_wall_time(double seconds) { wall_ = Stopwatch(seconds); }

 private:
  RowQueue& queue_;
  Evaluator& evaluator_;
  bool waits_;
  Stopwatch wall_;
};

}  // namespace parasol
