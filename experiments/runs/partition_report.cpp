#include "experiments/runs/partition_report.hpp"

#include <algorithm>
#include <optional>
#include <ranges>

#include <fmt/format.h>

#include "data/datasets/partition_summary.hpp"

namespace parasol {
namespace {

std::optional<PartitionSummary> summary_of_parts(const Training& training) {
  const BatchPlan& plan = training.batches;
  if (plan.examples == 0 || plan.partition == Partition::none) return std::nullopt;
  // Only then, since a Task has to load every example to find the labels.
  if (plan.clients > 0 || plan.partition == Partition::listed)
    return summarise_partition(plan, training.objective->labels());
  if (plan.boundaries.empty()) return std::nullopt;
  return summarise_partition(plan, {});
}

/// `counts` says how many of the `total` parts have each value.
std::string spread_text(const std::map<std::int64_t, std::int64_t>& counts, std::int64_t total) {
  if (counts.size() == 1) return fmt::format("{} each", counts.begin()->first);
  auto median = counts.begin();
  for (std::int64_t seen = median->second; 2 * seen < total; seen += median->second) ++median;
  return fmt::format("{} to {}, median {}", counts.begin()->first, counts.rbegin()->first,
                     median->first);
}

}  // namespace

std::vector<FixedTable> partition_tables(const Training& training) {
  const auto summary = summary_of_parts(training);
  if (!summary) return {};
  const auto column = [](const char* name, const char* description) {
    return Column{.name = name, .type = Column::Type::int64, .description = description};
  };
  FixedTable sizes{
      .table = {.group = "partition/sizes",
                .columns = {column("examples", "A size that parts have"),
                            column("parts", "How many workers or clients have that size")}}};
  for (const auto& [examples, parts] : summary->sizes) {
    for (const std::int64_t cell : {examples, parts})
      sizes.cells.push_back(static_cast<double>(cell));
  }
  if (summary->labels.empty()) return {sizes};
  FixedTable labels{
      .table = {.group = "partition/labels",
                .columns = {column("part", "A worker or client, of an evenly spaced sample"),
                            column("label", "A class that it has"),
                            column("examples", "Its training examples of that class")}}};
  for (const auto& [part, counts] : summary->labels) {
    for (const auto& [label, examples] : counts) {
      for (const std::int64_t cell : {std::int64_t{part}, label, examples})
        labels.cells.push_back(static_cast<double>(cell));
    }
  }
  return {sizes, labels};
}

Objective::Description describe_partition(const Training& training) {
  const auto summary = summary_of_parts(training);
  if (!summary) return {};
  const BatchPlan& plan = training.batches;
  Objective::Description lines{
      {"partition",
       fmt::format("{} {}; examples: {}", plan.parts(), plan.clients > 0 ? "clients" : "workers",
                   spread_text(summary->sizes, plan.parts()))}};
  if (summary->labels.empty()) return lines;
  std::map<std::int64_t, std::int64_t> classes;
  double commonest = 0;
  for (const auto& [part, counts] : summary->labels) {
    ++classes[std::ssize(counts)];
    commonest += static_cast<double>(std::ranges::max(counts | std::views::values)) /
                 static_cast<double>(plan.examples_of(part));
  }
  const auto sampled = std::ssize(summary->labels);
  lines.emplace_back(
      "classes in a part",
      fmt::format("{}; the commonest is {:.0f}% of it on average{}", spread_text(classes, sampled),
                  100 * commonest / static_cast<double>(sampled),
                  sampled < plan.parts() ? fmt::format(", in a sample of {}", sampled) : ""));
  return lines;
}

}  // namespace parasol
