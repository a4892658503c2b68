#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "data/datasets/numerals.hpp"

namespace parasol {

/// Until the training rows are known, a table's values hold this for an empty cell, and for a
/// category its code. That follows from the word alone, so files compare without a common list.
inline constexpr double missing_value = std::numeric_limits<float>::lowest();
inline double category_code(const std::string& word) {
  // FNV-1a, cut to the 52 bits that a double holds exactly.
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char letter : word) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  return static_cast<double>((hash ^ (hash >> 52U)) & ((std::uint64_t{1} << 52U) - 1));
}

/// What a table showed of how it is written. Later files of the same data are held to it.
struct TableForm {
  /// Empty if no number had a mark.
  std::optional<DecimalMark> decimal{};
  std::size_t columns = 0;
  bool has_header = true;
  /// By the name of each column of categories: its words, by their codes.
  std::map<std::string, std::map<double, std::string>> categories{};
};

}  // namespace parasol
