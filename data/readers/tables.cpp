#include "data/readers/tables.hpp"

#include <cmath>
#include <regex>
#include <unordered_set>
#include <utility>

#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include "data/readers/converted_file.hpp"
#include "data/readers/gzip_file.hpp"
#include "data/readers/text_file.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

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
    if (value == missing_value || value != std::floor(value) || !seen.insert(value).second)
      return false;
  }
  return true;
}

/// In a table that is sorted by its label, they would give the label away.
void leave_out_identifiers(CsvTable& table, Tensor& features) {
  std::vector<std::int64_t> kept;
  std::vector<std::string> names;
  for (std::size_t column = 0; column < table.feature_names.size(); ++column) {
    if (is_identifier(table, column)) continue;
    kept.push_back(static_cast<std::int64_t>(column));
    names.push_back(table.feature_names[column]);
  }
  if (names.empty() || names.size() == table.feature_names.size()) return;
  for (const std::string& name : std::exchange(table.feature_names, names)) {
    if (std::ranges::count(names, name) > 0) continue;
    table.left_out[name] = "only identifies the rows";
    table.form.categories.erase(name);
  }
  features = features.index_select(1, at::tensor(kept));
}

/// The test files of the UCI repository may end each row with a full stop.
void spell_as_trained(std::vector<std::string>& labels, const std::vector<std::string>& classes) {
  const std::unordered_set<std::string> known(classes.begin(), classes.end());
  for (std::string& label : labels) {
    if (label.ends_with('.') && !known.contains(label) &&
        known.contains(label.substr(0, label.size() - 1)))
      label.pop_back();
  }
}

std::string text_of_table(const std::filesystem::path& path, const std::string& encoding,
                          const ReadOptions& options) {
  const std::string suffix = lowercase(path.extension().string());
  if (suffix != ".xlsx" && !options.sheet.empty())
    throw InputError("data.sheet has no effect, since {} is no workbook: remove it", path.string());
  if (suffix == ".xlsx" || suffix == ".parquet") {
    const ConvertedFile text(options.converter, {suffix.substr(1), path, options.sheet});
    return read_text_file(text.path(), largest_table);
  }
  if (suffix != ".gz") return read_text_file(path, largest_table, encoding);
  const std::string bytes = first_unpacked_bytes(path, largest_table + 1);
  if (bytes.size() > largest_table)
    throw InputError("{} unpacks to over {} bytes: save it with parasol.save_data", path.string(),
                     largest_table);
  return decode_text(bytes, path.string(), encoding);
}

}  // namespace

bool is_table_file(const std::filesystem::path& path) {
  const auto suffix = [](const std::filesystem::path& of) {
    return lowercase(of.extension().string());
  };
  if (suffix(path) == ".xlsx" || suffix(path) == ".parquet") return true;
  const std::string inner = suffix(suffix(path) == ".gz" ? path.stem() : path);
  return inner == ".csv" || inner == ".tsv" || inner == ".data" ||
         (suffix(path) == ".gz" && inner.empty());
}

Split read_table(const std::filesystem::path& path, const std::string& encoding,
                 const ReadOptions& options, ColumnChoice& choice, Dataset& data) {
  if (encoding == "bytes") {
    throw InputError("{} is a table, and data.encoding bytes is for texts: name its encoding",
                     path.string());
  }
  // Its columns always have names.
  if (lowercase(path.extension().string()) == ".parquet" && !choice.earlier) choice.header = true;
  CsvTable table = parse_csv_table(text_of_table(path, encoding, options), choice, path.string());
  if (table.lacks_labels) return {};
  Tensor features = at::tensor(table.features, at::kDouble).view({table.rows, -1});
  if (choice.features.empty() && !choice.keep_ids) leave_out_identifiers(table, features);
  if (choice.labels.empty() && !choice.unlabelled && !table.form.has_header) {
    data.warnings.push_back(
        fmt::format("{} has no header, so its last column, {}, is the label: --data.labels numbers "
                    "another from 0",
                    path.string(), table.label_names.front()));
  }
  data.left_out.merge(table.left_out);
  data.feature_names = choice.features = table.feature_names;
  choice.labels = table.label_names;
  choice.earlier = data.table_form = table.form;
  Split split{.inputs = {{.name = "x", .origin = path.string(), .values = features}}};
  if (choice.unlabelled) return split;
  if (!table.clients.empty()) {
    split.clients = array_of_words(table.clients);
    split.clients->origin = fmt::format("{} in {}", choice.client_id, path.string());
  }
  if (!table.form.has_header && !data.train.empty())
    spell_as_trained(table.words, data.train.targets.front().words);
  Array& labels = split.targets.emplace_back(array_of_words(table.words));
  if (table.words.empty()) {
    labels.values = at::tensor(table.labels, at::kDouble).view({table.rows, -1}).squeeze(1);
  }
  labels.name = "y";
  labels.origin = fmt::format("{} in {}", fmt::join(table.label_names, ", "), path.string());
  return split;
}

}  // namespace parasol
