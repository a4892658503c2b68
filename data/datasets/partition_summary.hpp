#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "data/datasets/batch_plan.hpp"

namespace parasol {

/// What the parts of a plan hold. It stays small however many there are.
struct PartitionSummary {
  static constexpr int most_sampled = 1000;

  /// How many parts have each size.
  std::map<std::int64_t, std::int64_t> sizes;
  /// By part, the examples of each label. The parts are a sample, evenly spaced.
  std::map<int, std::map<std::int64_t, std::int64_t>> labels;
};

/// `labels` has one for each example, or is empty.
PartitionSummary summarise_partition(const BatchPlan& plan, std::span<const std::int64_t> labels);

}  // namespace parasol
