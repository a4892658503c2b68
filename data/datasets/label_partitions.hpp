#pragma once

// Parts that differ in their labels. `labels` has a class for each example of the plan.

#include <cstdint>
#include <span>

#include "data/datasets/batch_plan.hpp"

namespace parasol {

/// Cuts the examples, sorted by label, into the plan's parts.
void partition_by_label(BatchPlan& plan, std::span<const std::int64_t> labels);

/// Shares out each class in proportions drawn from a symmetric Dirichlet distribution. If drawing
/// again does not help, each empty part gets one example at random from the others.
void partition_by_dirichlet(BatchPlan& plan, std::span<const std::int64_t> labels, double alpha);

/// McMahan et al. (2017): cuts the examples, sorted by label, into equal shards, and gives `each`
/// to every part at random. Throws InputError if there are too few examples.
void partition_by_shards(BatchPlan& plan, std::span<const std::int64_t> labels, int each);

/// Gives every part exactly `each` classes, and divides a class among its parts by their `shares`.
/// Throws InputError if that cannot be done.
void partition_by_classes(BatchPlan& plan, std::span<const std::int64_t> labels, int each,
                          std::span<const double> shares);

}  // namespace parasol
