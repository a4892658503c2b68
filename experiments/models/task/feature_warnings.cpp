#include "experiments/models/task/feature_warnings.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <fmt/format.h>

namespace parasol {
namespace {

/// Among fewer rows, whole numbers often differ by chance.
constexpr std::int64_t least_rows = 50;
constexpr std::int64_t most_rows_read = 10'000;
constexpr double large_value = 1000;

/// Whole numbers that all differ, and leave few gaps. Years may do so too.
bool numbers_the_rows(std::span<const double> column, std::int64_t rows) {
  std::unordered_set<double> seen;
  for (const double value : column) {
    if (value != std::floor(value) || !seen.insert(value).second) return false;
  }
  const auto [low, high] = std::ranges::minmax(column);
  return high - low < 2 * static_cast<double>(rows);
}

}  // namespace

std::vector<std::string> warn_of_odd_features(const Dataset& data, const Settings& settings) {
  const Array& input = data.train.inputs.front();
  if (data.kind != Dataset::Kind::table || input.values.dim() != 2) return {};
  const std::int64_t rows = std::min(input.rows(), most_rows_read);
  const Tensor columns = input.values.narrow(0, 0, rows).t().to(at::kDouble).contiguous();
  const bool were_chosen = settings.has("data.features");
  bool scale_matters = !settings.has("data.standardize") && !settings.has("data.input-type");

  std::vector<std::string> warnings;
  warnings.reserve(data.identifiers.size());
  for (const std::string& name : data.identifiers) {
    warnings.push_back(fmt::format(
        "column '{}' only identifies the rows, so it is no feature: --data.keep-ids keeps it",
        name));
  }
  const double* next = columns.const_data_ptr<double>();
  for (const std::string& name : data.feature_names) {
    const std::span column(next, static_cast<std::size_t>(rows));
    next += rows;
    const auto [low, high] = std::ranges::minmax(column);
    if (!were_chosen && rows >= least_rows && numbers_the_rows(column, input.rows())) {
      warnings.push_back(fmt::format(
          "column '{}' seems to number the rows, and may give the label away: add it to "
          "--data.ignore",
          name));
    } else if (scale_matters && std::max(-low, high) >= large_value) {
      warnings.push_back(
          fmt::format("column '{}' goes from {:g} to {:g}, and few models train well on that: add "
                      "--data.standardize, unless the model does that itself",
                      name, low, high));
      scale_matters = false;
    }
  }
  return warnings;
}

}  // namespace parasol
