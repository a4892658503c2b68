#pragma once

// Which row of a table names its columns, if any does.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/readers/csv.hpp"

namespace parasol {

struct CsvHeader {
  char separator = ',';
  CsvRow row{};
  /// The row below it.
  CsvRow next{};

  /// Whether it has one of these names, in any case.
  bool mentions(const std::vector<std::string>& names) const;
  /// Whether these of its cells could as well be a row of data.
  bool could_be_data(std::span<const std::size_t> columns) const;
};

/// Of the rows that name a wanted column, under any separator, the first with the most words. If
/// none does, that of all rows, so that a message can list its names.
CsvHeader find_header(std::string_view text, const std::vector<std::string>& wanted);

/// Whether the first row is plainly data: it is like the rows below, and has none of these names.
bool lacks_header(std::string_view text, const std::vector<std::string>& names);

/// For a table without a header: its columns are called 0, 1 and so on, in line 0.
CsvHeader numbered_header(std::string_view text);

/// How many cells hold anything.
std::ptrdiff_t filled(const CsvRow& row);

}  // namespace parasol
