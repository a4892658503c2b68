#pragma once

// Lays a product's right factor out for its loops, which are compiled once for each instruction
// set. They use no library code, since the linker could hand an AVX-512 copy of it to the rest of
// the program. NOLINTBEGIN(*-avoid-c-arrays)

#include <utility>

#include "optimizers/kernels/products.hpp"

namespace parasol::kernels {

/// The most terms that are summed in one run. A longer sum adds such runs up.
inline constexpr std::int64_t block_depth = 1024;
/// The floats in a cache line.
inline constexpr std::int64_t line_elements = 16;

/// `Unit` gives a Vector type and multiply_add(). A panel's row has `vectors` of them.
template <class Unit, int vectors>
class Panels {
 public:
  using Vector = typename Unit::Vector;

  static constexpr std::int64_t lanes = sizeof(Vector) / sizeof(float);
  static constexpr std::int64_t width = lanes * vectors;

  static std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

  static Vector load(const float* from) {
    Vector value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }

  static void store(float* to, Vector value) { __builtin_memcpy(to, &value, sizeof value); }

  /// Panels of `width` columns, each row by row. The last is padded with zeros to whole vectors.
  static void pack(const Matrix& right, float* packed) {
    for (std::int64_t first = 0; first < right.columns; first += width) {
      const std::int64_t columns = least(width, right.columns - first);
      const std::int64_t padded = (columns + lanes - 1) / lanes * lanes;
      const float* from = right.data + first * right.column_step;
      float* panel = packed + first * right.rows;
      std::int64_t done = columns / lanes * lanes;
      if (right.column_step == 1) {
        for (std::int64_t k = 0; k < right.rows; ++k) {
          for (std::int64_t j = 0; j < done; j += lanes) {
            store(panel + k * padded + j, load(from + k * right.row_step + j));
          }
        }
      } else if (right.row_step == 1 && right.rows >= lanes) {
        for (std::int64_t j = 0; j < columns; j += lanes) {
          for (std::int64_t next = 0; next < right.rows; next += lanes) {
            // The last square overlaps the one before it.
            const std::int64_t k = least(next, right.rows - lanes);
            transpose(from + j * right.column_step + k, right.column_step, columns - j,
                      panel + k * padded + j, padded);
          }
        }
        continue;
      } else {
        done = 0;
      }
      for (std::int64_t k = 0; columns < padded && k < right.rows; ++k)
        store(panel + (k + 1) * padded - lanes, Vector{});
      for (std::int64_t j = done; j < columns; ++j) {
        for (std::int64_t k = 0; k < right.rows; ++k)
          panel[k * padded + j] = from[k * right.row_step + j * right.column_step];
      }
    }
  }

 private:
  /// Alternate elements of the halves of `a` and `b` that begin at `half`.
  template <std::size_t half, std::size_t... lane>
  static Vector zipped(Vector a, Vector b, std::index_sequence<lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (half + lane / 2 + lane % 2 * lanes)...);
  }

  /// A square of one vector's size, with zeros for the rows beyond `count`.
  static void transpose(const float* from, std::int64_t from_step, std::int64_t count, float* to,
                        std::int64_t to_step) {
    constexpr std::make_index_sequence<lanes> all;
    Vector rows[lanes];
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) rows[i] = i < count ? load(from + i * from_step) : Vector{};
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(lanes); ++round) {
      Vector next[lanes];
#pragma GCC unroll 8
      for (int i = 0; i < lanes / 2; ++i) {
        next[2 * i] = zipped<0>(rows[i], rows[i + lanes / 2], all);
        next[2 * i + 1] = zipped<lanes / 2>(rows[i], rows[i + lanes / 2], all);
      }
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i) rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) store(to + i * to_step, rows[i]);
  }
};

}  // namespace parasol::kernels

// NOLINTEND(*-avoid-c-arrays)
