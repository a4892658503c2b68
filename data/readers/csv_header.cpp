#include "data/readers/csv_header.hpp"

#include <algorithm>
#include <tuple>

#include "data/datasets/numerals.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr int most_title_rows = 50;

/// As pandas names the columns of an array. Few such numbers may be data too.
bool counts_from_zero(const std::vector<std::string>& names) {
  int count = 0;
  for (const std::string& name : names) {
    if (is_numeral(name) && name != std::to_string(count++)) return false;
  }
  return count >= (count == std::ssize(names) ? 4 : 2);
}

}  // namespace

std::ptrdiff_t filled(const CsvRow& row) {
  return std::ssize(row.cells) - std::count(row.cells.begin(), row.cells.end(), "");
}

bool CsvHeader::mentions(const std::vector<std::string>& names) const {
  return std::ranges::any_of(row.cells, [&](const std::string& cell) {
    return std::ranges::count(names, lowercase(cell), lowercase) > 0;
  });
}

bool CsvHeader::could_be_data(std::span<const std::size_t> columns) const {
  const auto is_number = [&](std::size_t column) { return is_numeral(row.cells[column]); };
  const auto names_numbers = [&](std::size_t column) {
    return !is_number(column) && !is_missing(row.cells[column]) && column < next.cells.size() &&
           is_numeral(next.cells[column]);
  };
  return std::ranges::any_of(columns, is_number) && std::ranges::none_of(columns, names_numbers) &&
         !counts_from_zero(row.cells);
}

CsvHeader find_header(std::string_view text, const std::vector<std::string>& wanted) {
  CsvHeader best;
  // A header of numbers may have fewer words than the rows below it.
  const bool numbered = std::ranges::any_of(wanted, is_numeral);
  std::tuple<bool, std::ptrdiff_t, std::size_t> best_rank{};
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvScanner scanner(text, separator);
    CsvHeader header{.separator = separator};
    for (int seen = 0; seen <= most_title_rows && scanner.next(header.row); ++seen) {
      const auto& cells = header.row.cells;
      const auto words =
          filled(header.row) -
          (numbered && header.mentions(wanted) ? 0 : std::ranges::count_if(cells, is_numeral));
      const std::tuple rank(header.mentions(wanted), words, cells.size());
      if (rank <= best_rank) continue;
      best = header;
      best_rank = rank;
      CsvScanner(scanner).next(best.next);
    }
  }
  return best;
}

CsvHeader numbered_header(std::string_view text) {
  CsvHeader header;
  // The comma comes last, since beside another separator it is the decimal mark.
  for (const char separator : {'\t', ';', '|', ','}) {
    header.separator = separator;
    if (!CsvScanner(text, separator).next(header.next)) return header;
    if (header.next.cells.size() > 1) break;
  }
  for (std::size_t column = 0; column < header.next.cells.size(); ++column) {
    header.row.cells.push_back(std::to_string(column));
  }
  if (header.next.cells.back().empty()) header.row.cells.pop_back();
  return header;
}

}  // namespace parasol
