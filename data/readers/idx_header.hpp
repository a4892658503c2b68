#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace parasol {

struct IdxHeader {
  static constexpr std::size_t prefix_bytes = 4;

  /// As NumPy spells types. All are big-endian.
  char kind = 'u';
  std::int64_t item_bytes = 1;
  std::vector<std::int64_t> shape{};

  /// In floating point, since a damaged header can claim more than 64 bits hold.
  double data_bytes() const;
};

/// Where the values begin. Throws InputError, which names `source`, as does the parser.
std::size_t idx_header_size(std::string_view prefix, const std::string& source);

IdxHeader parse_idx_header(std::string_view bytes, const std::string& source);

}  // namespace parasol
