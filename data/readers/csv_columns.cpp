#include "data/readers/csv_columns.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include <fmt/ranges.h>

#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t most_names_shown = 12;

using Names = std::vector<std::string>;

const Names usual_labels{"label", "target", "class", "y"};

std::string listing(const Names& names) {
  Names some;
  for (const std::string& name : names) {
    if (!name.empty() && some.size() < most_names_shown) some.emplace_back(shortened(name));
  }
  const auto named = std::ssize(names) - std::ranges::count(names, std::string());
  return fmt::format("{}{}", fmt::join(some, ", "), named > std::ssize(some) ? ", ..." : "");
}

const Names& wanted_by(const ColumnChoice& choice) {
  if (choice.unlabelled) return choice.features;
  return choice.labels.empty() ? usual_labels : choice.labels;
}

bool mentions_all(const CsvHeader& header, const Names& names) {
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return header.mentions({name}); });
}

bool shows_header(std::string_view text, const ColumnChoice& choice) {
  if (choice.header) return *choice.header;
  if (choice.earlier) return choice.earlier->has_header;
  Names names{"label", "target", "class"};
  for (const Names* given : {&choice.labels, &choice.features, &choice.ignored}) {
    names.insert(names.end(), given->begin(), given->end());
  }
  return !lacks_header(text, names);
}

}  // namespace

/// Finds columns by their names.
class ColumnNames {
 public:
  ColumnNames(const Names& names, const std::string& source) : names_(names), source_(source) {
    for (std::size_t i = 0; i < names.size(); ++i) places_[lowercase(names[i])].push_back(i);
  }

  bool has(const std::string& name) const { return places_.contains(lowercase(name)); }

  std::size_t find(const std::string& name, std::string_view setting) const {
    if (name.empty() || !has(name)) {
      throw InputError("{} has no column '{}' of {}: choose from {}", source_, shortened(name),
                       setting, listing(names_));
    }
    auto places = places_.at(lowercase(name));
    if (places.size() > 1) std::erase_if(places, [&](auto i) { return names_[i] != name; });
    if (places.size() != 1) {
      throw InputError("{} has several columns called '{}': rename one", source_, shortened(name));
    }
    return places.front();
  }

 private:
  const Names& names_;
  const std::string& source_;
  std::map<std::string, std::vector<std::size_t>> places_;
};

CsvColumns::CsvColumns(std::string_view text, const ColumnChoice& choice, const std::string& source)
    : has_header(shows_header(text, choice)),
      header(has_header ? find_header(text, wanted_by(choice)) : numbered_header(text)),
      text_(text),
      choice_(choice),
      source_(source) {}

bool CsvColumns::lacks_labels() const {
  if (!choice_.earlier || choice_.unlabelled || !has_header) return false;
  const CsvHeader own = find_header(text_, choice_.features);
  return !own.mentions(choice_.labels) && mentions_all(own, choice_.features) &&
         own.row.cells.size() < choice_.earlier->columns;
}

InputError CsvColumns::no_header() const {
  return InputError(
      "{} has no header, as line {} looks like data: add a row that names the columns{}", source_,
      header.row.line,
      choice_.earlier ? ", as in the training data"
                      : ", or number them from 0 with --data.header false (if that line does "
                        "name them, add --data.header)");
}

void CsvColumns::check_is_header(const std::vector<std::size_t>& columns) const {
  // Names that an earlier file had are names, whatever they look like.
  const bool known = choice_.earlier && mentions_all(header, choice_.features);
  const bool given = !has_header || (choice_.header && !choice_.earlier);
  if (!known && !given && header.could_be_data(columns)) throw no_header();
}

void CsvColumns::check_same_columns() const {
  if (has_header || !choice_.earlier) return;
  if (names().size() == choice_.earlier->columns || names() == choice_.features) return;
  throw InputError(
      "{} has {} columns, and the training data have {}: without a header, give the same", source_,
      names().size(), choice_.earlier->columns);
}

void CsvColumns::check_is_data() const {
  if (has_header || !choice_.earlier || features.size() < 2) return;
  const auto& known = choice_.earlier->categories;
  const auto is_unknown = [&](std::size_t column) {
    const auto words = known.find(names()[column]);
    return words != known.end() &&
           !words->second.contains(category_code(header.next.cells[column]));
  };
  if (!std::ranges::all_of(features, is_unknown)) return;
  throw InputError("{} seems to have a header, and the training data have none: remove it",
                   source_);
}

void CsvColumns::choose() {
  if (filled(header.row) < (choice_.unlabelled ? 1 : 2)) {
    if (filled(numbered_header(text_).next) > 1) throw no_header();
    throw InputError(
        "{} has no header: add a row that names the columns, with commas, semicolons or tabs "
        "between",
        source_);
  }
  std::vector<std::size_t> all(names().size());
  std::iota(all.begin(), all.end(), 0);
  check_is_header(all);
  check_same_columns();
  const ColumnNames columns(names(), source_);
  Names wanted = choice_.unlabelled ? Names{} : choice_.labels;
  if (wanted.empty() && !choice_.unlabelled && !has_header) wanted = {names().back()};
  if (wanted.empty() && !choice_.unlabelled) {
    for (const std::string& name : usual_labels) {
      if (columns.has(name)) wanted.push_back(name);
    }
    if (wanted.size() != 1) {
      throw InputError("{} does not show which column is the label: add --data.labels, from {}",
                       source_, listing(names()));
    }
  }
  for (const auto& name : wanted) labels.push_back(columns.find(name, "data.labels"));
  if (const std::string& name = choice_.client_id;
      !name.empty() && !choice_.unlabelled && (!choice_.earlier || columns.has(name))) {
    client = columns.find(name, "data.client-id");
  }
  for (const auto& name : choice_.features) {
    features.push_back(columns.find(name, "the features"));
    if (std::ranges::count(labels, features.back()) > 0) {
      throw InputError("{} would be both a feature and a label: remove it from data.features",
                       shortened(name));
    }
  }
  if (choice_.features.empty()) choose_other_columns(columns);
  if (features.empty()) throw InputError("{} has no feature column: add one", source_);
  is_category.resize(names().size());
  for (const auto& name : choice_.earlier ? Names() : choice_.categories) {
    const std::size_t column = columns.find(name, "data.categories");
    if (std::ranges::count(features, column) == 0)
      throw InputError("{} is no feature: remove it from data.categories", shortened(name));
    is_category[column] = true;
  }
  // A column that is not read may mix words and numbers, and so pass for named.
  std::vector<std::size_t> used = features;
  used.insert(used.end(), labels.begin(), labels.end());
  check_is_header(used);
  check_is_data();
}

bool CsvColumns::features_have_names() const {
  return !std::ranges::all_of(features, [&](auto column) { return is_numeral(names()[column]); });
}

void CsvColumns::choose_other_columns(const ColumnNames& columns) {
  std::vector<std::size_t> left_out = labels;
  if (client) left_out.push_back(*client);
  for (const auto& name : choice_.ignored) {
    left_out.push_back(columns.find(name, "data.ignore"));
    if (std::ranges::count(labels, left_out.back()) > 0) {
      throw InputError("{} is a label: remove it from data.ignore, or name another in data.labels",
                       shortened(name));
    }
  }
  for (std::size_t column = 0; column < names().size(); ++column) {
    const std::string& name = names()[column];
    // pandas writes its row numbers without a name, and reads them back under this one.
    const bool numbers_rows = (column == 0 && name.empty()) || name.starts_with("Unnamed: ");
    if (numbers_rows || std::ranges::count(left_out, column) > 0) continue;
    if (name.empty()) {
      nameless.push_back(column);
    } else {
      features.push_back(columns.find(name, "the features"));
    }
  }
}

}  // namespace parasol
