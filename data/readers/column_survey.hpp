#pragma once

// What the cells of one column hold, and so what it is.

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>

#include "data/readers/csv.hpp"

namespace parasol {

/// For a message.
std::string_view shortened(std::string_view cell);

/// Whether a feature's cell says that it has no value.
bool is_empty_feature(std::string_view cell);

/// The first of some cells of a column, and their number.
struct FoundCells {
  std::size_t line = 0;
  std::string text{};
  std::int64_t count = 0;

  void add(const CsvRow& row, std::size_t column);
  explicit operator bool() const { return count != 0; }
};

struct ColumnSurvey {
  enum class Kind : std::uint8_t {
    numbers,
    categories,
    /// Names, dates or free text: too few rows share a value to learn from it.
    text,
    /// Either numbers with faults, or categories.
    unclear,
    empty,
  };
  static constexpr std::size_t most_categories = 1000;

  FoundCells only_point{};
  FoundCells only_comma{};
  /// Such as 1.234 and 1,234.
  FoundCells either_point{};
  FoundCells either_comma{};
  FoundCells number{};
  FoundCells word{};
  /// The words that are numbers with a currency, a percent sign or a unit.
  FoundCells quantity{};
  FoundCells missing{};
  FoundCells infinite{};
  FoundCells several_lines{};
  /// Up to one more than there may be categories.
  std::unordered_set<std::string> words{};

  /// A cell that is not missing.
  void add(const CsvRow& row, std::size_t column);
  Kind kind() const;
};

}  // namespace parasol
