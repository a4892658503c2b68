#pragma once

// Parts of unequal sizes, none of which is empty.

#include <cstdint>
#include <span>
#include <vector>

#include "data/datasets/batch_plan.hpp"

namespace parasol {

/// Zipf's law: rank r has a share of r to the power -exponent. The ranks are in a random order, so
/// that a part's size says nothing of its speed or its class. That order is the same for all seeds.
std::vector<double> power_law_shares(int parts, double exponent);

/// As BatchPlan::boundaries. Each part has one of `total`, and the rest goes by `shares`.
std::vector<std::int64_t> boundaries_for(std::span<const double> shares, std::int64_t total);

/// Gives the example examples[i] to the part owners[i], and keeps their order within a part.
void assign_examples(BatchPlan& plan, std::span<const std::int64_t> examples,
                     std::span<const int> owners);

}  // namespace parasol
