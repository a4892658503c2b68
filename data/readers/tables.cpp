#include "data/readers/tables.hpp"

#include <cmath>
#include <regex>
#include <unordered_set>

#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include "data/readers/text_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::size_t largest_table = std::size_t{1} << 30U;

/// Named as id, user_id or userId are, with another whole number in each row.
bool is_identifier(const CsvTable& table, std::size_t column) {
  static const std::regex ending("(^|[ _.-])[iI][dD]$|[a-z]I[dD]$");
  if (!std::regex_search(table.feature_names[column], ending)) return false;
  std::unordered_set<double> seen;
  for (std::size_t at = column; at < table.features.size(); at += table.feature_names.size()) {
    const double value = table.features[at];
    if (value != std::floor(value) || !seen.insert(value).second) return false;
  }
  return true;
}

/// In a table that is sorted by its label, they would give the label away.
void leave_out_identifiers(const CsvTable& table, Tensor& features, ColumnChoice& choice) {
  std::vector<std::int64_t> kept;
  std::vector<std::string> names;
  std::vector<std::string> identifiers;
  for (std::size_t column = 0; column < table.feature_names.size(); ++column) {
    const bool keep = !is_identifier(table, column);
    if (keep) kept.push_back(static_cast<std::int64_t>(column));
    (keep ? names : identifiers).push_back(table.feature_names[column]);
  }
  if (names.empty() || identifiers.empty()) return;
  features = features.index_select(1, at::tensor(kept));
  choice.features = std::move(names);
  choice.identifiers = std::move(identifiers);
}

}  // namespace

Split read_table(const std::filesystem::path& path, const std::string& encoding,
                 ColumnChoice& choice) {
  if (encoding == "bytes") {
    throw InputError("{} is a table, and data.encoding bytes is for texts: name its encoding",
                     path.string());
  }
  const CsvTable table =
      parse_csv_table(read_text_file(path, largest_table, encoding), choice, path.string());
  Tensor features = at::tensor(table.features, at::kDouble).view({table.rows, -1});
  const bool by_default = choice.features.empty();
  choice.features = table.feature_names;
  if (by_default && !choice.keep_ids) leave_out_identifiers(table, features, choice);
  choice.labels = table.label_names;
  choice.earlier = table.form;
  Split split{.inputs = {{.name = "x", .origin = path.string(), .values = features}}};
  if (choice.unlabelled) return split;
  if (!table.clients.empty()) {
    split.clients = array_of_words(table.clients);
    split.clients->origin = fmt::format("{} in {}", choice.client_id, path.string());
  }
  Array& labels = split.targets.emplace_back(array_of_words(table.words));
  if (table.words.empty()) {
    labels.values = at::tensor(table.labels, at::kDouble).view({table.rows, -1}).squeeze(1);
  }
  labels.name = "y";
  labels.origin = fmt::format("{} in {}", fmt::join(table.label_names, ", "), path.string());
  return split;
}

}  // namespace parasol
