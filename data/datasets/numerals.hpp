#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace parasol {

enum class DecimalMark : std::uint8_t { point, comma };

/// A finite number as a spreadsheet writes it, with thousands grouped by the other mark, spaces or
/// apostrophes. True and false are 1 and 0.
std::optional<double> parse_numeral(std::string_view cell, DecimalMark mark);

/// Whether it is one with either mark.
bool is_numeral(std::string_view cell);

/// Whether the cell is empty, or one of the usual words for no value.
bool is_missing(std::string_view cell);

}  // namespace parasol
