#pragma once

#include <string>
#include <vector>

#include "experiments/sweeps/planner.hpp"

namespace parasol {

/// One set of values for the tuned axes.
struct Candidate {
  RawConfig values;
  std::vector<PlannedRun> trials{};
  /// What is run, on the sweep's own seeds, if this candidate wins.
  std::vector<RawConfig> reruns{};
};

/// Candidates that differ only in the tuned axes: usually one rule's.
struct TuningGroup {
  std::string label;
  std::vector<Candidate> candidates{};
};

struct TuningPlan {
  /// With the metric, its direction and the target filled in.
  Tuning tuning;
  std::vector<TuningGroup> groups;
};

/// Throws InputError unless the comparison is fair: as many candidates and the same budget and
/// samples for each rule, no test set, and fresh seeds for the result.
TuningPlan plan_tuning(Tuning tuning, const Points& points, Planner& planner);

}  // namespace parasol
