#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace parasol {

struct CsvRow {
  /// Where the row begins, from 1.
  std::size_t line = 0;
  /// Unquoted and trimmed.
  std::vector<std::string> cells;
  /// The text ended inside a quote.
  bool unclosed = false;
};

/// Walks the rows that hold anything, with quoting as in RFC 4180. `text` has \n line ends.
/// A space as the separator stands for any run of spaces and tabs.
class CsvScanner {
 public:
  CsvScanner(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// False after the last row.
  bool next(CsvRow& row);

 private:
  void read_row(CsvRow& row);

  std::string_view rest_;
  char separator_;
  std::size_t line_ = 1;
};

std::vector<CsvRow> split_csv(std::string_view text, char separator);

/// Text as a cell that no spreadsheet takes for a formula.
std::string csv_cell(std::string_view text);

}  // namespace parasol
