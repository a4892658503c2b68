#include "experiments/models/task/data_warnings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

#include <fmt/format.h>

#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// Among fewer rows, whole numbers often differ by chance.
constexpr std::int64_t least_rows = 50;
constexpr std::int64_t most_rows_read = 10'000;

std::string twins_among(const std::vector<std::string>& words) {
  std::map<std::string, std::string> by_bare_form;
  for (const std::string& word : words) {
    std::string bare = lowercase(word);
    std::erase_if(bare, [](char letter) {
      return std::string_view(" ._").find(letter) != std::string::npos;
    });
    // In a set of letters, a and A are meant to differ.
    if (bare.size() < 2) continue;
    const auto [first, is_new] = by_bare_form.try_emplace(bare, word);
    if (!is_new) return fmt::format("both '{}' and '{}'", first->second, word);
  }
  return "";
}

/// What suggests that a target spells one class in two ways; or empty.
std::string stray_label(const Dataset& data, std::size_t target) {
  const auto& words = data.train.targets[target].words;
  if (std::string twins = twins_among(words); !twins.empty()) return twins;
  std::vector<int> counts(words.size());
  const auto count_in = [&](const Split& split) {
    if (split.empty()) return;
    const auto* labels = split.targets[target].values.const_data_ptr<std::int64_t>();
    for (const std::int64_t row : split.rows_of(consecutive(0, split.size())))
      ++counts[labels[row]];
  };
  count_in(data.train);
  const auto untrained = std::ranges::find(counts, 0) - counts.begin();
  count_in(data.test);
  count_in(data.validation);
  const auto loner = std::ranges::find(counts, 1) - counts.begin();
  if (loner < std::ssize(words)) return fmt::format("'{}' only once", words[loner]);
  if (untrained == std::ssize(words)) return "";
  return fmt::format("no '{}' to train on, which a held-out set has", words[untrained]);
}

/// Whole numbers that all differ, and leave few gaps. Years may do so too.
bool numbers_the_rows(std::span<const double> column, std::int64_t rows) {
  std::unordered_set<double> seen;
  for (const double value : column) {
    if (value != std::floor(value) || !seen.insert(value).second) return false;
  }
  const auto [low, high] = std::ranges::minmax(column);
  return high - low < 2 * static_cast<double>(rows);
}

/// Whether each category has one class, and each class one category.
bool repeats_label(const Dataset& data, std::int64_t first, std::int64_t count) {
  const Split& train = data.train;
  if (train.targets.size() != 1 || train.targets.front().width() != 1 ||
      2 * train.size() < least_rows)
    return false;
  const Tensor categories = train.inputs.front().values.narrow(1, first, count).argmax(1);
  const Tensor labels = train.targets.front().values.to(at::kDouble).reshape({-1});
  const auto category_of = categories.accessor<std::int64_t, 1>();
  const auto label_of = labels.accessor<double, 1>();
  std::map<std::int64_t, double> by_category;
  std::unordered_set<double> classes;
  for (const std::int64_t row : train.rows_of(consecutive(0, train.size()))) {
    if (by_category.try_emplace(category_of[row], label_of[row]).first->second != label_of[row])
      return false;
    classes.insert(label_of[row]);
  }
  return classes.size() == by_category.size();
}

void warn_of_categories(const Dataset& data, std::vector<std::string>& warnings) {
  for (std::int64_t first = 0; const TableColumn& column : data.columns) {
    const auto count = std::ssize(column.categories);
    if (const std::string twins = twins_among(column.categories); !twins.empty()) {
      warnings.push_back(
          fmt::format("column '{}' has {}, and each spelling is a category of its own: check it",
                      column.name, twins));
    }
    if (count > 1 && repeats_label(data, first, count)) {
      warnings.push_back(fmt::format(
          "column '{}' is the label in other words: add it to --data.ignore", column.name));
    }
    first += std::max<std::int64_t>(count, 1);
  }
}

void warn_of_features(const Dataset& data, const Settings& settings,
                      std::vector<std::string>& warnings) {
  const Array& input = data.train.inputs.front();
  if (data.kind != Dataset::Kind::table || input.values.dim() != 2) return;
  const std::int64_t rows = std::min(input.rows(), most_rows_read);
  const Tensor columns = input.values.narrow(0, 0, rows).t().to(at::kDouble).contiguous();
  const bool were_chosen = settings.has("data.features");

  for (const auto& [name, reason] : data.left_out) {
    const char* to_keep = reason.ends_with("rows")         ? ": --data.keep-ids keeps it"
                          : reason.ends_with("categories") ? ": --data.categories keeps it"
                                                           : "";
    warnings.push_back(fmt::format("column '{}' {}, so it is no feature{}", name, reason, to_keep));
  }
  warn_of_categories(data, warnings);
  const double* next = columns.const_data_ptr<double>();
  for (const std::string& name : data.feature_names) {
    const std::span column(next, static_cast<std::size_t>(rows));
    next += rows;
    if (!were_chosen && rows >= least_rows && numbers_the_rows(column, input.rows())) {
      warnings.push_back(fmt::format(
          "column '{}' seems to number the rows, and may give the label away: add it to "
          "--data.ignore",
          name));
    }
  }
}

}  // namespace

std::vector<std::string> warn_of_odd_data(const Dataset& data, const Settings& settings) {
  std::vector<std::string> warnings = data.warnings;
  for (std::size_t i = 0; i < data.train.targets.size(); ++i) {
    const Array& target = data.train.targets[i];
    const std::string finding = target.words.empty() ? "" : stray_label(data, i);
    if (finding.empty()) continue;
    warnings.push_back(fmt::format("{} has {}, and each spelling is a class of its own: check it",
                                   target.origin, finding));
  }
  warn_of_features(data, settings, warnings);
  return warnings;
}

}  // namespace parasol
