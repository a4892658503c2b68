#include "optimizers/kernels/products.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "optimizers/kernels/product_tiles.hpp"

namespace parasol::kernels {
namespace {

struct Plain {
  using Vector = float __attribute__((vector_size(16)));
  static constexpr int vectors = 2;
  static Vector multiply_add(Vector a, Vector b, Vector c) { return a * b + c; }
};

constexpr std::int64_t widest_block = 1024;

struct alignas(64) Scratch {
  std::array<float, block_elements> packed;
  std::array<float, tile_rows * widest_block> rows;
};

Scratch& scratch() {
  thread_local const auto room = std::make_unique<Scratch>();
  return *room;
}

void multiply_block(const ProductBlock& block, [[maybe_unused]] Vectors vectors) {
#ifdef __x86_64__
  if (vectors == Vectors::avx512) return multiply_with_avx512(block);
  if (vectors == Vectors::avx2) return multiply_with_avx2(block);
#endif
  Tiles<Plain>::multiply(block);
}

/// Cuts `whole`, whose factors may have any size, into blocks.
void multiply_in_blocks(const ProductBlock& whole, Vectors vectors) {
  const std::int64_t depth = std::min(whole.left.columns, block_depth);
  const std::int64_t width =
      std::min(widest_block, block_elements / depth / widest_tile * widest_tile);
  for (std::int64_t column = 0; column < whole.right.columns; column += width) {
    for (std::int64_t term = 0; term < whole.left.columns; term += depth) {
      ProductBlock block = whole;
      block.left = part(whole.left, 0, whole.left.rows, term, depth);
      block.right = part(whole.right, term, depth, column, width);
      block.packed = scratch().packed.data();

      block.offset = column;
      if (whole.consumer == nullptr) block.out += column;
      if (term > 0) {
        block.start = block.out;
        block.start_step = block.out_step;
      } else if (block.start != nullptr) {
        block.start += column;
      }
      multiply_block(block, vectors);
    }
  }
}

}  // namespace

Matrix transposed(const Matrix& matrix) {
  return {.data = matrix.data,
          .rows = matrix.columns,
          .columns = matrix.rows,
          .row_step = matrix.column_step,
          .column_step = matrix.row_step};
}

Matrix part(Matrix matrix, std::int64_t row, std::int64_t rows, std::int64_t column,
            std::int64_t columns) {
  matrix.data += row * matrix.row_step + column * matrix.column_step;
  matrix.rows = std::min(rows, matrix.rows - row);
  matrix.columns = std::min(columns, matrix.columns - column);
  return matrix;
}

Vectors widest_vectors() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return Vectors::avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Vectors::avx2;
#endif
  return Vectors::plain;
}

void multiply(const Matrix& left, const Matrix& right, float* out, const float* bias,
              Vectors vectors) {
  if (left.columns == 0) {
    for (std::int64_t i = 0; i < left.rows * right.columns; ++i) {
      out[i] = bias == nullptr ? 0 : bias[i % right.columns];
    }
    return;
  }
  multiply_in_blocks(
      {.left = left, .right = right, .out = out, .out_step = right.columns, .start = bias},
      vectors);
}

void multiply(const Matrix& left, const Matrix& right, Consumer& consumer, Vectors vectors) {
  if (left.columns == 0 || left.columns > block_depth) {
    // No element is complete before the last block of its sum.
    const std::int64_t size = left.rows * right.columns;
    // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would first be filled.
    const auto all = std::make_unique_for_overwrite<float[]>(static_cast<std::size_t>(size));
    multiply(left, right, all.get(), nullptr, vectors);
    return consumer.take(0, all.get(), size);
  }
  multiply_in_blocks({.left = left,
                      .right = right,
                      .out = scratch().rows.data(),
                      .out_step = widest_block,
                      .consumer = &consumer,
                      .offset_step = right.columns},
                     vectors);
}

}  // namespace parasol::kernels
