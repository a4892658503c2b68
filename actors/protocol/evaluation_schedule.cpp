#include "actors/protocol/evaluation_schedule.hpp"

#include <algorithm>
#include <cmath>

namespace parasol {
namespace {

/// Under a tenth, since an evaluation's operations run a little slower than the count suggests.
constexpr double share_of_work = 0.07;
/// However cheap they are, evaluations need not be closer than this share of the samples so far.
constexpr double resolution = 0.05;

// Work that does not depend on the model, as the multiply-adds that take as long.
constexpr double per_run = 2e9;
constexpr double per_step = 1e6;
constexpr double per_evaluation = 3e6;
constexpr double per_evaluated_example = 1500;

/// A step is a forward pass, and a backward pass of twice that.
constexpr double passes_per_sample = 3;
constexpr double doublings_per_gap = 8;

}  // namespace

EvaluationSchedule::EvaluationSchedule(const ObjectiveInfo& objective, int workers, double batch,
                                       int members)
    : batch_(batch),
      epoch_(static_cast<double>(objective.examples)),
      gap_(objective.examples > 0 ? epoch_ : 10.0 * workers),
      // Each snapshot pins a version of the centre in memory.
      snapshots_per_gap_(objective.parameters * members <= 1'000'000 ? 16 : 4) {
  if (objective.evaluation_passes == 0 || objective.operations_per_pass == 0) return;
  const double evaluation =
      per_evaluation + members * objective.evaluation_passes *
                           (objective.operations_per_pass + per_evaluated_example);
  const double sample = passes_per_sample * objective.operations_per_pass + per_step / batch;
  gap_ = evaluation / (share_of_work * sample);
  free_ = share_of_work * per_run / evaluation;
}

double EvaluationSchedule::evaluations(double samples) const {
  if (free_ == 0) return samples / gap_;
  const double affordable = samples / gap_ + free_ * samples / (samples + gap_ / 4);
  const double useful = samples / epoch_ + std::log1p(resolution * samples / batch_) / resolution;
  return std::min(affordable, useful);
}

double EvaluationSchedule::snapshots(double samples) const {
  // The second term resolves a target that is reached long before the first evaluation.
  return snapshots_per_gap_ *
         (evaluations(samples) + std::log2(1 + samples / batch_) / doublings_per_gap);
}

double EvaluationSchedule::most_snapshots() const {
  return snapshots_per_gap_ * (1 + std::log2(1 + gap_ / batch_) / doublings_per_gap);
}

}  // namespace parasol
