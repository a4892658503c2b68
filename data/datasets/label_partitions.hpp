#pragma once

// Parts that differ in their labels. `labels` has a class for each example of the plan.

#include <cstdint>
#include <span>

#include "data/datasets/batch_plan.hpp"

namespace parasol {

/// Cuts the examples, sorted by label, into the plan's parts.
void partition_by_label(BatchPlan& plan, std::span<const std::int64_t> labels);

/// Shares out each class in proportions drawn from a symmetric Dirichlet distribution. Draws again
/// while a worker has no example, and throws InputError if that goes on.
void partition_by_dirichlet(BatchPlan& plan, std::span<const std::int64_t> labels, double alpha);

}  // namespace parasol
