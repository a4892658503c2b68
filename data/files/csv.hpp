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
};

/// The rows that hold anything, with quoting as in RFC 4180. `text` has \n line ends.
std::vector<CsvRow> split_csv(std::string_view text, char separator);

}  // namespace parasol
