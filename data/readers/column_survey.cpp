#include "data/readers/column_survey.hpp"

#include <regex>

#include "data/datasets/numerals.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

bool is_quantity(const std::string& cell) {
  // An ordinal, such as 3rd, is a category.
  static const std::regex pattern(
      R"([-+(<>~]?(\$|€|£|¥|[A-Z]{3} )? ?[-+]?\d[\d., ']*(?!st$|nd$|rd$|th$)(\)|-|%|\$|€|£|(°)?[A-Za-z]{0,3}))");
  return cell == shortened(cell) && std::regex_match(cell, pattern);
}

}  // namespace

std::string_view shortened(std::string_view cell) {
  constexpr std::size_t longest = 40;
  return cell.substr(0, longest);
}

bool is_empty_feature(std::string_view cell) {
  return (is_missing(cell) && !lowercase(cell).ends_with("inf")) || cell == "None";
}

void FoundCells::add(const CsvRow& row, std::size_t column) {
  if (count++ > 0) return;
  line = row.line;
  text = shortened(row.cells[column]);
}

void ColumnSurvey::add(const CsvRow& row, std::size_t column) {
  const std::string& cell = row.cells[column];
  const auto as_point = parse_numeral(cell, DecimalMark::point);
  const bool marked = cell.find_first_of(".,") != std::string::npos;
  const auto as_comma = marked ? parse_numeral(cell, DecimalMark::comma) : as_point;
  (as_point || as_comma ? number : word).add(row, column);
  if (!as_point && !as_comma) {
    if (cell.find('\n') != std::string::npos) several_lines.add(row, column);
    if (is_missing(cell)) infinite.add(row, column);
    const bool is_new = words.size() <= most_categories && words.insert(cell).second;
    if (is_new && is_quantity(cell)) quantity.add(row, column);
  }
  if (as_point == as_comma) return;
  FoundCells& either = cell.find('.') != std::string::npos ? either_point : either_comma;
  (!as_comma ? only_point : !as_point ? only_comma : either).add(row, column);
}

ColumnSurvey::Kind ColumnSurvey::kind() const {
  constexpr std::int64_t few = 10;
  if (!word) return number ? Kind::numbers : Kind::empty;
  const auto distinct = std::ssize(words);
  if (2 * quantity.count > distinct) return Kind::unclear;
  if (words.size() > most_categories || (distinct > few && 2 * distinct > word.count)) {
    // Among many numbers, a few words are faults however much they differ.
    return few * word.count < number.count ? Kind::unclear : Kind::text;
  }
  return number ? Kind::unclear : Kind::categories;
}

}  // namespace parasol
