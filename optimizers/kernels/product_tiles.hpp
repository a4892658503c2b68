#pragma once

// The loops of a dense product. Like product_panels.hpp, they use no library code.
// NOLINTBEGIN(*-avoid-c-arrays)

#include "optimizers/kernels/product_panels.hpp"

namespace parasol::kernels {

/// The most elements of a block's right factor: half of a usual second-level cache.
inline constexpr std::int64_t block_elements = 128 * block_depth;
inline constexpr int tile_rows = 6;
/// A block's width is padded to whole vectors, which divide this.
inline constexpr std::int64_t widest_tile = 64;

/// A product whose right factor fits the cache.
struct ProductBlock {
  Matrix left;
  Matrix right;
  /// Aligned room for the right factor.
  float* packed = nullptr;
  /// With a consumer, room for one tile's rows.
  float* out = nullptr;
  std::int64_t out_step = 0;
  /// If not null, what the product is added to.
  const float* start = nullptr;
  std::int64_t start_step = 0;
  Consumer* consumer = nullptr;
  /// For the consumer: of the block's first element, and from row to row.
  std::int64_t offset = 0;
  std::int64_t offset_step = 0;
};

void multiply_with_avx2(const ProductBlock& block);
void multiply_with_avx512(const ProductBlock& block);

/// `Unit` gives a Vector type, how many of them make a tile's row, and multiply_add().
template <class Unit>
class Tiles : Panels<Unit, Unit::vectors> {
 public:
  static void multiply(const ProductBlock& block) {
    const Matrix& left = block.left;
    pack(block.right, block.packed);
    for (std::int64_t row = run_narrow(block); row < left.rows; row += tile_rows) {
      const std::int64_t rows = least(tile_rows, left.rows - row);
      float* out = block.consumer != nullptr ? block.out : block.out + row * block.out_step;
      const float* starts[most_runs];
      Wanted wanted = plan_fetching(block, row, starts);
      // A transposed left factor takes a cache line for each term, too many to read again and
      // again.
      const bool gathers = left.row_step == 1 && left.column_step > tile_rows &&
                           rows == tile_rows && block.right.columns > 2 * width;
      float gathered[block_depth * tile_rows];
      for (std::int64_t k = 0; gathers && k < left.columns; ++k) {
        __builtin_memcpy(gathered + k * tile_rows, left.data + row + k * left.column_step,
                         tile_rows * sizeof(float));
      }
      Tile tile{.depth = left.columns,
                .left_step = gathers ? tile_rows : left.column_step,
                .out_step = block.out_step,
                .rows = rows,
                .start_step = block.start_step};
      for (int i = 0; i < tile_rows; ++i) {
        tile.left[i] =
            gathers ? gathered + i : left.data + (row + least(i, rows - 1)) * left.row_step;
      }
      for (std::int64_t column = 0; column < block.right.columns; column += width) {
        tile.panel = block.packed + column * left.columns;
        tile.out = out + column;
        tile.columns = least(width, block.right.columns - column);
        if (block.start != nullptr) tile.start = block.start + row * block.start_step + column;
        run<Unit::vectors>(tile, wanted);
      }
      for (std::int64_t i = 0; block.consumer != nullptr && i < rows; ++i) {
        block.consumer->take(block.offset + (row + i) * block.offset_step, out + i * block.out_step,
                             block.right.columns);
      }
    }
  }

 private:
  using Base = Panels<Unit, Unit::vectors>;
  using Base::lanes, Base::width, Base::least, Base::load, Base::store, Base::pack;
  using typename Base::Vector;

  static constexpr std::int64_t line = line_elements;
  static constexpr int most_runs = tile_rows * Consumer::most_companions;

  struct Tile {
    const float* left[tile_rows] = {};
    const float* panel = nullptr;
    std::int64_t depth;
    std::int64_t left_step;
    float* out = nullptr;
    std::int64_t out_step;
    std::int64_t rows;
    std::int64_t columns = 0;
    const float* start = nullptr;
    std::int64_t start_step;
  };

  /// Runs of cache lines to ask for, one line with each term, so that memory works while we
  /// compute.
  struct Wanted {
    const float* const* starts = nullptr;
    std::int64_t runs = 0;
    std::int64_t lines = 0;
    std::int64_t step = line;
    /// Of the first run's lines.
    std::int64_t asked = 0;
  };

  /// The consumer's arrays under these rows; or else the left factor's next rows.
  static Wanted plan_fetching(const ProductBlock& block, std::int64_t row, const float** starts) {
    const Matrix& left = block.left;
    Wanted wanted{.starts = starts};
    if (block.consumer != nullptr) {
      wanted.lines = (block.right.columns + line - 1) / line;
      for (std::int64_t i = row; i < least(row + tile_rows, left.rows); ++i) {
        for (const float* array : block.consumer->companions) {
          if (array != nullptr)
            starts[wanted.runs++] = array + block.offset + i * block.offset_step;
        }
      }
    } else if (left.column_step == 1) {
      wanted.lines = (left.columns + line - 1) / line;
      for (std::int64_t i = row + tile_rows; i < least(row + tile_rows + tile_rows, left.rows);
           ++i) {
        starts[wanted.runs++] = left.data + i * left.row_step;
      }
    } else if (row % line < tile_rows && row + 2 * line < left.rows) {
      wanted.lines = left.columns;
      wanted.step = left.column_step;
      starts[wanted.runs++] = left.data + (row + 2 * line) * left.row_step;
    }
    return wanted;
  }

  /// A right factor of one vector, such as a small batch, needs more rows at once to keep the
  /// processor busy. Returns how many rows are done. Inlined, it would run out of registers.
  [[gnu::noinline]] static std::int64_t run_narrow(const ProductBlock& block) {
    constexpr int rows = 8;
    const Matrix& left = block.left;
    if (block.right.columns > lanes || left.column_step != 1 || block.consumer != nullptr) return 0;
    std::int64_t row = 0;
    for (; row + rows <= left.rows; row += rows) {
      const float* first = left.data + row * left.row_step;
      Vector sums[rows] = {};
      for (std::int64_t k = 0; k < left.columns; ++k) {
        const Vector right = load(block.packed + k * lanes);
#pragma GCC unroll 8
        for (int i = 0; i < rows; ++i)
          sums[i] = Unit::multiply_add(first[i * left.row_step + k] - Vector{}, right, sums[i]);
      }
      float edge[rows][lanes];
#pragma GCC unroll 8
      for (int i = 0; i < rows; ++i) store(edge[i], sums[i]);
      for (int i = 0; i < rows; ++i) {
        store_edge(edge[i], block.right.columns, block.out + (row + i) * block.out_step,
                   block.start == nullptr ? nullptr : block.start + (row + i) * block.start_step);
      }
    }
    return row;
  }

  template <int vectors>
  static void run(const Tile& tile, Wanted& wanted) {
    if constexpr (vectors > 1) {
      if (tile.columns <= (vectors - 1) * lanes) return run<vectors - 1>(tile, wanted);
    }
    Vector sums[tile_rows][vectors] = {};
    const float* panel = tile.panel;
    std::int64_t place = 0;
    const auto add_term = [&]() __attribute__((always_inline)) {
      Vector right[vectors];
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) right[j] = load(panel + j * lanes);
#pragma GCC unroll 6
      for (int i = 0; i < tile_rows; ++i) {
        const Vector left = tile.left[i][place] - Vector{};
#pragma GCC unroll 4
        for (int j = 0; j < vectors; ++j) {
          sums[i][j] = Unit::multiply_add(left, right[j], sums[i][j]);
        }
      }
      panel += vectors * lanes;
      place += tile.left_step;
    };
    std::int64_t k = 0;
    while (wanted.runs > 0 && k < tile.depth) {
      const std::int64_t count = least(wanted.lines - wanted.asked, tile.depth - k);
      const float* next = *wanted.starts + wanted.asked * wanted.step;
      for (const std::int64_t end = k + count; k < end; ++k, next += wanted.step) {
        __builtin_prefetch(next, 0, 2);
        add_term();
      }
      wanted.asked += count;
      if (wanted.asked < wanted.lines) break;
      wanted.asked = 0;
      ++wanted.starts;
      --wanted.runs;
    }
    for (; k < tile.depth; ++k) add_term();

    const bool whole = tile.rows == tile_rows && tile.columns == vectors * lanes;
    float edge[tile_rows][vectors * lanes];
#pragma GCC unroll 6
    for (int i = 0; i < tile_rows; ++i) {
      float* out = whole ? tile.out + i * tile.out_step : edge[i];
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) {
        if (whole && tile.start != nullptr)
          sums[i][j] += load(tile.start + i * tile.start_step + j * lanes);
        store(out + j * lanes, sums[i][j]);
      }
    }
    for (std::int64_t i = 0; !whole && i < tile.rows; ++i) {
      store_edge(edge[i], tile.columns, tile.out + i * tile.out_step,
                 tile.start == nullptr ? nullptr : tile.start + i * tile.start_step);
    }
  }

  static void store_edge(const float* sums, std::int64_t count, float* out, const float* start) {
    std::int64_t j = 0;
    for (; j + lanes <= count; j += lanes)
      store(out + j, start == nullptr ? load(sums + j) : load(sums + j) + load(start + j));
    // As a plain loop this becomes a string move, which is slow to begin.
#pragma GCC unroll 16
    for (int lane = 1; lane < lanes; ++lane, ++j) {
      if (j == count) return;
      out[j] = start == nullptr ? sums[j] : sums[j] + start[j];
    }
  }
};

}  // namespace parasol::kernels

// NOLINTEND(*-avoid-c-arrays)
