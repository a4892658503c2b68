#pragma once

// The header of NumPy's .npy format, versions 1 to 3.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace parasol {

inline constexpr std::size_t most_dimensions = 8;

struct NpyHeader {
  /// Enough of a file's start to tell the header's size.
  static constexpr std::size_t prefix_bytes = 12;
  static constexpr std::size_t most_bytes = std::size_t{64} << 10U;

  /// NumPy's letter: b, i, u, f, or S and U for text.
  char kind = 'f';
  std::int64_t item_bytes = 4;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<std::int64_t> shape{};

  std::int64_t data_bytes() const;
};

/// Where the values begin. Throws InputError, which names `source`, as does the parser.
std::size_t npy_header_size(std::string_view prefix, const std::string& source);

NpyHeader parse_npy_header(std::string_view bytes, const std::string& source);

std::string write_npy_header(const NpyHeader& header);

}  // namespace parasol
