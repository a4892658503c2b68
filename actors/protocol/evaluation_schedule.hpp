#pragma once

#include "optimizers/objective.hpp"

namespace parasol {

/// When a run is evaluated if its settings do not say: often at first, and never for more than
/// about a tenth of its work. It goes by samples and counted operations, so that it repeats.
class EvaluationSchedule {
 public:
  /// `members` is how many sets of weights each evaluation takes.
  EvaluationSchedule(const ObjectiveInfo& objective, int workers, double batch, int members);

  /// How many evaluations are due up to that many samples. One is due as it passes a whole number.
  double evaluations(double samples) const;
  /// The same for the snapshots that are kept between evaluations. Once an evaluation meets the
  /// target, a bisection of those finds when it was reached.
  double snapshots(double samples) const;
  /// Between two evaluations.
  double most_snapshots() const;

 private:
  double batch_;
  double epoch_;
  /// The samples that pay for one evaluation, and the evaluations that starting the run pays for.
  double gap_;
  double free_ = 0;
  double snapshots_per_gap_;
};

}  // namespace parasol
