#pragma once

// The loops of a product whose left factor is mostly zeros. Each term loads its own row of the
// right factor, so those rows must stay in the first-level cache. Like product_panels.hpp, they use
// no library code. NOLINTBEGIN(*-avoid-c-arrays)

#include "optimizers/kernels/product_panels.hpp"

namespace parasol::kernels {

/// A panel of this size fills three quarters of a usual first-level cache.
inline constexpr std::int64_t sparse_depth = 64;
inline constexpr std::int64_t sparse_width = 96;

/// An element of the left factor that is not zero. Its column counts within its panel.
struct Term {
  float value;
  std::int32_t column;
};

/// Memory that a later product will need, as rows of equal length in each array.
struct Upcoming {
  const float* arrays[Consumer::most_companions] = {};
  std::int64_t rows = 0;
  std::int64_t row_step = 0;
  std::int64_t columns = 0;
};

/// Some rows of the left factor, times one panel.
struct SparseBlock {
  const Term* terms = nullptr;
  /// Where each row's terms begin, and the last one's end.
  const std::int32_t* starts = nullptr;
  std::int64_t rows = 0;
  /// At most sparse_depth by sparse_width.
  Matrix right;
  /// Aligned room for it, which holds it already unless `packs`.
  float* panel = nullptr;
  bool packs = true;
  /// Aligned rows with room for sparse_width.
  float* sums = nullptr;
  std::int64_t sums_step = sparse_width;
  bool continues = false;
  Upcoming upcoming{};
};

void multiply_with_avx2(const SparseBlock& block);
void multiply_with_avx512(const SparseBlock& block);

template <class Unit>
class SparseTiles : Panels<Unit, sparse_width * sizeof(float) / sizeof(typename Unit::Vector)> {
  using Base = Panels<Unit, sparse_width * sizeof(float) / sizeof(typename Unit::Vector)>;
  using Base::lanes, Base::load, Base::store;
  using typename Base::Vector;

 public:
  static void multiply(const SparseBlock& block) {
    if (block.packs) Base::pack(block.right, block.panel);
    run<sparse_width / lanes>(block);
  }

 private:
  template <int vectors>
  static void run(const SparseBlock& block) {
    if constexpr (vectors > 1) {
      if (block.right.columns <= (vectors - 1) * lanes) return run<vectors - 1>(block);
    }
    const Upcoming& upcoming = block.upcoming;
    const float* panel = block.panel;
    std::int64_t fetched = 0;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      // Spread over the rows, so that memory works while we compute.
      for (; fetched * block.rows < (row + 1) * upcoming.rows; ++fetched) fetch(upcoming, fetched);
      float* out = block.sums + row * block.sums_step;
      Vector sums[vectors];
#pragma GCC unroll 24
      for (int j = 0; j < vectors; ++j)
        sums[j] = block.continues ? load(out + j * lanes) : Vector{};
      const Term* end = block.terms + block.starts[row + 1];
      for (const Term* term = block.terms + block.starts[row]; term < end; ++term) {
        const Vector left = term->value - Vector{};
        const float* right = panel + std::int64_t{term->column} * vectors * lanes;
#pragma GCC unroll 24
        for (int j = 0; j < vectors; ++j)
          sums[j] = Unit::multiply_add(left, load(right + j * lanes), sums[j]);
      }
#pragma GCC unroll 24
      for (int j = 0; j < vectors; ++j) store(out + j * lanes, sums[j]);
    }
  }

  // GCC drops a call that does nothing but prefetch.
  [[gnu::always_inline]] static void fetch(const Upcoming& upcoming, std::int64_t row) {
    for (const float* array : upcoming.arrays) {
      if (array == nullptr) return;
      const float* first = array + row * upcoming.row_step;
      for (std::int64_t i = 0; i < upcoming.columns; i += line_elements)
        __builtin_prefetch(first + i, 0, 2);
      __builtin_prefetch(first + upcoming.columns - 1, 0, 2);
    }
  }
};

}  // namespace parasol::kernels

// NOLINTEND(*-avoid-c-arrays)
