#pragma once

#include <map>
#include <optional>

#include "actors/protocol/rows.hpp"
#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// Between the steps of each worker and the samples of all, with the short batch that ends an
/// epoch. It is exact while all workers take as many steps.
class StepsInSamples {
 public:
  explicit StepsInSamples(const Training& training);

  std::int64_t samples_in(std::int64_t steps) const;
  /// Those that are complete.
  std::int64_t steps_in(std::int64_t samples) const;

 private:
  std::int64_t batch_;
  /// How many workers have a part of each size, which takes so many steps.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> parts_;
};

/// The epochs or steps after which each worker retires; infinite if none does.
double own_length(const BudgetSpec& budget, const BatchPlan& batches);

/// Sets the budget, and the window that fits it. The training needs its rule and its batches.
void add_budget(Training& training, const RunSpec& spec);

/// Whether its workers take windows in rounds.
bool has_rounds(const Training& training);

/// The samples that the training will commit; infinite if its budget does not say.
double planned_samples(const Training& training);

/// From 0 to 1; empty if only a target ends the run.
std::optional<double> share_done(const Training& training, const Progress& progress);

}  // namespace parasol
