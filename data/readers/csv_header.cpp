#include "data/readers/csv_header.hpp"

#include <algorithm>
#include <functional>
#include <set>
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

constexpr std::size_t least_rows_compared = 5;
constexpr std::size_t most_rows_compared = 10'000;

bool is_whole(const std::string& cell) { return cell.find_first_of(".,") == std::string::npos; }

/// As years or wavelengths do.
bool ascends(const std::vector<std::string>& cells) {
  std::vector<double> numbers;
  for (const std::string& cell : cells) {
    if (const auto number = parse_numeral(cell, DecimalMark::point)) numbers.push_back(*number);
  }
  if (numbers.size() < 3 ||
      std::ranges::adjacent_find(numbers, std::greater_equal()) != numbers.end())
    return false;
  const double step = numbers[1] - numbers[0];
  return numbers.size() > 4 || std::ranges::adjacent_find(numbers, [&](double a, double b) {
                                 return b - a != step;
                               }) == numbers.end();
}

struct ColumnBelow {
  std::size_t numbers = 0;
  std::size_t whole = 0;
  std::set<std::string> words;
  bool recurs = false;

  void add(const std::string& cell, const std::string& top) {
    recurs = recurs || cell == top;
    if (is_numeral(cell)) {
      ++numbers;
      whole += is_whole(cell) ? 1 : 0;
    } else {
      words.insert(cell);
    }
  }
};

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
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    // Names and titles have spaces too.
    if (separator == ' ' && filled(best.row) > 1) break;
    CsvScanner scanner(text, separator);
    CsvHeader header{.separator = separator};
    for (int seen = 0; seen <= most_title_rows && scanner.next(header.row); ++seen) {
      const auto& cells = header.row.cells;
      const auto words =
          filled(header.row) -
          (numbered && header.mentions(wanted) ? 0 : std::ranges::count_if(cells, is_numeral));
      const std::tuple rank(header.mentions(wanted), words, cells.size());
      if (rank <= best_rank || (separator == ' ' && std::get<0>(best_rank))) continue;
      best = header;
      best_rank = rank;
      CsvScanner(scanner).next(best.next);
    }
  }
  return best;
}

bool lacks_header(std::string_view text, const std::vector<std::string>& names) {
  CsvHeader top{.separator = numbered_header(text).separator};
  CsvScanner scanner(text, top.separator);
  if (!scanner.next(top.row) || filled(top.row) < 2 || top.mentions(names) ||
      counts_from_zero(top.row.cells))
    return false;
  const auto& cells = top.row.cells;
  std::vector<ColumnBelow> below(cells.size());
  std::size_t rows = 0;
  for (CsvRow row; rows < most_rows_compared && scanner.next(row); ++rows) {
    if (filled(row) > std::ssize(cells)) return false;
    for (std::size_t i = 0; i < std::min(cells.size(), row.cells.size()); ++i)
      below[i].add(row.cells[i], cells[i]);
  }
  std::size_t alike = 0;
  std::size_t unlike = 0;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (is_missing(cells[i])) continue;
    const bool has_numbers = 2 * below[i].numbers > rows;
    if (!is_numeral(cells[i])) {
      // A name stands over numbers, or over categories of which it is none.
      if (has_numbers || (!below[i].recurs && 2 * below[i].words.size() <= rows)) return false;
      alike += below[i].recurs ? 1 : 0;
    } else if (has_numbers) {
      ++(is_whole(cells[i]) && 10 * below[i].whole < below[i].numbers ? unlike : alike);
    }
  }
  return rows >= least_rows_compared && alike > unlike && !ascends(cells);
}

CsvHeader numbered_header(std::string_view text) {
  CsvHeader header;
  // The comma comes last, since beside another separator it is the decimal mark.
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    header.separator = separator;
    if (!CsvScanner(text, separator).next(header.next)) return header;
    if (header.next.cells.size() > 1) break;
  }
  // Tabs may be mixed with spaces, as in columns of a fixed width.
  if (header.separator == '\t' && header.next.cells.front().find("  ") != std::string::npos)
    CsvScanner(text, header.separator = ' ').next(header.next);
  for (std::size_t column = 0; column < header.next.cells.size(); ++column) {
    header.row.cells.push_back(std::to_string(column));
  }
  if (header.next.cells.back().empty()) header.row.cells.pop_back();
  return header;
}

}  // namespace parasol
