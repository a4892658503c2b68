#include "data/datasets/partition_summary.hpp"

#include <algorithm>

namespace parasol {

PartitionSummary summarise_partition(const BatchPlan& plan, std::span<const std::int64_t> labels) {
  PartitionSummary summary;
  for (int part = 0; part < plan.parts(); ++part) ++summary.sizes[plan.examples_of(part)];
  const int sampled = labels.empty() ? 0 : std::min(plan.parts(), PartitionSummary::most_sampled);
  for (std::int64_t i = 0; i < sampled; ++i) {
    const auto part = static_cast<int>(i * plan.parts() / sampled);
    auto& counts = summary.labels[part];
    for (std::int64_t place = 0; place < plan.examples_of(part); ++place)
      ++counts[labels[plan.example_at(part, place)]];
  }
  return summary;
}

}  // namespace parasol
