#include "data/datasets/table_encoding.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <ATen/ops/zeros.h>
#include <fmt/ranges.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// No cell can hold it, as cells are trimmed.
const std::string missing_category = " missing";

double code_in_cells(const std::string& category) {
  return category == missing_category ? missing_value : category_code(category);
}

std::vector<TableColumn> learn_columns(const Dataset& data) {
  const auto cells = data.train.inputs.front().values.accessor<double, 2>();
  const auto& worded = data.table_form.categories;
  std::vector<TableColumn> columns;
  columns.reserve(data.feature_names.size());
  for (const std::string& name : data.feature_names) columns.push_back({.name = name});
  std::vector<std::set<double>> codes(columns.size());
  std::vector<bool> has_words(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) has_words[i] = worded.contains(columns[i].name);
  for (const std::int64_t row : data.train.rows_of(consecutive(0, data.train.size()))) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const double value = cells[row][static_cast<std::int64_t>(i)];
      if (has_words[i]) codes[i].insert(value);
      if (value == missing_value) {
        ++columns[i].missing;
      } else if (!has_words[i]) {
        columns[i].mean += value;
      }
    }
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    TableColumn& column = columns[i];
    column.mean /=
        static_cast<double>(std::max<std::int64_t>(1, data.train.size() - column.missing));
    for (const double code : codes[i]) {
      if (code != missing_value) column.categories.push_back(worded.at(column.name).at(code));
    }
    std::ranges::sort(column.categories);
    if (has_words[i] && column.missing > 0) column.categories.push_back(missing_category);
  }
  return columns;
}

std::string shown_category(const std::string& category) {
  return category == missing_category ? "(missing)" : category;
}

std::vector<std::string> input_names(const std::vector<TableColumn>& columns) {
  std::vector<std::string> names;
  for (const TableColumn& column : columns) {
    if (column.categories.empty()) names.push_back(column.name);
    for (const std::string& category : column.categories)
      names.push_back(column.name + '=' + shown_category(category));
  }
  return names;
}

}  // namespace

bool needs_encoding(Dataset& data) {
  return data.kind == Dataset::Kind::table &&
         (!data.table_form.categories.empty() || extent_of(data.input(0)).low == missing_value);
}

bool has_unlike_scales(const Dataset& data) {
  constexpr double most_ratio = 30;
  constexpr double most_size = 100;
  // That of a yes or no, however rare.
  constexpr double binary_spread = 0.5;
  const Tensor& cells = data.train.inputs.front().values;
  double largest = 0;
  double least = data.table_form.categories.empty() ? most_size : binary_spread;
  for (std::int64_t i = 0; const std::string& name : data.feature_names) {
    Tensor column = cells.select(1, i++);
    if (data.table_form.categories.contains(name)) continue;
    column = column.masked_select(column.ne(missing_value));
    if (column.numel() < 2 || column.eq(column[0]).all().item<bool>()) continue;
    const bool is_binary = column.eq(0).logical_or(column.eq(1)).all().item<bool>();
    largest = std::max(largest, std::sqrt(column.square().mean().item<double>()));
    least = std::min(least, is_binary ? binary_spread : column.std().item<double>());
  }
  return largest > std::min(most_size, most_ratio * least);
}

Tensor encoded_rows(const Tensor& cells, const std::vector<TableColumn>& columns,
                    std::map<std::string, std::vector<double>>* unknown) {
  struct Place {
    std::int64_t first = 0;
    std::map<double, std::int64_t> by_code{};
  };
  std::vector<Place> places;
  std::int64_t width = 0;
  for (const TableColumn& column : columns) {
    Place& place = places.emplace_back(Place{.first = width});
    for (const std::string& word : column.categories) place.by_code[code_in_cells(word)] = width++;
    if (column.categories.empty()) ++width;
  }
  const Tensor inputs = at::zeros({cells.size(0), width}, at::kDouble);
  const auto from = cells.accessor<double, 2>();
  auto to = inputs.accessor<double, 2>();
  for (std::int64_t row = 0; row < cells.size(0); ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const double value = from[row][static_cast<std::int64_t>(i)];
      if (const auto& by_code = places[i].by_code; by_code.empty()) {
        to[row][places[i].first] = value == missing_value ? columns[i].mean : value;
      } else if (const auto found = by_code.find(value); found != by_code.end()) {
        to[row][found->second] = 1;
      } else if (unknown != nullptr && value != missing_value) {
        (*unknown)[columns[i].name].push_back(value);
      }
    }
  }
  return inputs;
}

void encode_table(Dataset& data, double most_bytes, const std::vector<TableColumn>& known) {
  data.columns = learn_columns(data);
  const auto alike = [](const TableColumn& a, const TableColumn& b) {
    return a.name == b.name && a.categories.empty() == b.categories.empty();
  };
  if (std::ranges::equal(data.columns, known, alike)) data.columns = known;
  if (!needs_encoding(data)) return;
  data.feature_names = input_names(data.columns);
  Array last;
  Tensor last_cells;
  for (Array* input : data.input(0)) {
    // Sets that were held out share their rows with the training set.
    if (!input->values.is_same(last_cells)) {
      const double bytes =
          8.0 * static_cast<double>(input->rows() * std::ssize(data.feature_names));
      if (bytes > most_bytes) {
        throw InputError(
            "the categories of {} make {} inputs, which need {:.3g} GB: add the columns with most "
            "to --data.ignore",
            input->origin, data.feature_names.size(), bytes / 1e9);
      }
      last_cells = input->values;
      last = *input;
      last.values = encoded_rows(last_cells, data.columns);
      last.measure();
    }
    *input = last;
  }
}

std::string treatment_of(const TableColumn& column) {
  constexpr std::size_t most_shown = 8;
  if (column.categories.empty()) {
    return column.missing == 0
               ? "numbers"
               : fmt::format("numbers; their mean, {:.6g}, fills {} empty training cells",
                             column.mean, column.missing);
  }
  std::vector<std::string> shown;
  for (const std::string& category : column.categories) {
    if (shown.size() <= most_shown)
      shown.push_back(shown.size() < most_shown ? shown_category(category) : "...");
  }
  return fmt::format("{} categories, an input for each: {}", column.categories.size(),
                     fmt::join(shown, ", "));
}

}  // namespace parasol
