#include "data/readers/csv.hpp"

#include <algorithm>

#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {

void CsvScanner::read_row(CsvRow& row) {
  row.line = line_;
  row.cells.clear();
  std::string cell;
  bool quoted = false;
  bool blank = true;
  while (!rest_.empty()) {
    char letter = rest_.front();
    rest_.remove_prefix(1);
    if (letter == '\n') ++line_;
    if (separator_ == ' ' && !quoted && (letter == ' ' || letter == '\t')) {
      letter = ' ';
      if (cell.empty()) continue;
    }
    if (letter == '"' && quoted && rest_.starts_with('"')) {
      cell += letter;
      blank = false;
      rest_.remove_prefix(1);
    } else if (letter == '"' && (quoted || blank)) {
      quoted = !quoted;
    } else if (quoted || (letter != separator_ && letter != '\n')) {
      cell += letter;
      blank = blank && trimmed({&letter, 1}).empty();
    } else if (letter == '\n') {
      break;
    } else {
      row.cells.emplace_back(trimmed(cell));
      cell.clear();
      blank = true;
    }
  }
  row.cells.emplace_back(trimmed(cell));
  row.unclosed = quoted;
}

bool CsvScanner::next(CsvRow& row) {
  while (!rest_.empty()) {
    read_row(row);
    if (!std::ranges::all_of(row.cells, &std::string::empty)) return true;
  }
  return false;
}

std::vector<CsvRow> split_csv(std::string_view text, char separator) {
  std::vector<CsvRow> rows;
  CsvScanner scanner(text, separator);
  for (CsvRow row; scanner.next(row);) rows.push_back(row);
  return rows;
}

std::string csv_cell(std::string_view text) {
  const bool formula = text.find_first_of("=+-@\t\r") == 0 && !parse_real(text);
  std::string cell = formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace parasol
