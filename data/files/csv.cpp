#include "data/files/csv.hpp"

#include <algorithm>
#include <utility>

#include "optimizers/settings/spelling.hpp"

namespace parasol {

std::vector<CsvRow> split_csv(std::string_view text, char separator) {
  std::vector<CsvRow> rows;
  std::size_t line = 1;
  CsvRow row{.line = line, .cells = {}};
  std::string cell;
  bool quoted = false;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const bool at_end = i == text.size();
    const char letter = at_end ? '\n' : text[i];
    if (letter == '\n') ++line;
    if (letter == '"' && quoted && text.substr(i).starts_with("\"\"")) {
      cell += text[++i];
    } else if (letter == '"' && (quoted || trimmed(cell).empty())) {
      quoted = !quoted;
    } else if ((quoted && !at_end) || (letter != separator && letter != '\n')) {
      cell += letter;
    } else {
      row.cells.emplace_back(trimmed(cell));
      cell.clear();
      if (letter != '\n') continue;
      if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(row);
      row = {.line = line, .cells = {}};
    }
  }
  return rows;
}

}  // namespace parasol
