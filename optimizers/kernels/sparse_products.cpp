#include "optimizers/kernels/sparse_products.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "optimizers/kernels/loops.hpp"
#include "optimizers/kernels/sparse_tiles.hpp"

namespace parasol::kernels {
namespace {

/// Bounds on the short side of the sparse factor. With less, a panel would not repay its packing.
constexpr std::int64_t least_batch = 48;
constexpr std::int64_t most_batch = 256;
/// Of the dense factor. With fewer, finding the terms would cost more than it saves.
constexpr std::int64_t least_columns = 384;
/// What a consumer gets at a time. It stays in the second-level cache, with its part of `right`.
constexpr std::int64_t piece_rows = 32;
constexpr std::int64_t piece_columns = 5 * sparse_width;

struct alignas(64) SparseScratch {
  std::array<float, most_batch * piece_columns> panels;
  std::array<float, std::max(most_batch* sparse_width, piece_rows* piece_columns)> sums;
  std::vector<Term> terms;
  /// For each panel's depth, then each row.
  std::vector<std::int32_t> starts;
};

SparseScratch& sparse_scratch() {
  thread_local const auto room = std::make_unique<SparseScratch>();
  return *room;
}

bool gains_from_zeros(const Matrix& sparse, std::int64_t batch, std::int64_t columns,
                      Vectors vectors) {
  const std::int64_t size = sparse.rows * sparse.columns;
  const bool is_compact = std::min(sparse.row_step, sparse.column_step) == 1 &&
                          (sparse.row_step == sparse.columns || sparse.column_step == sparse.rows);
  if (vectors == Vectors::plain || batch < least_batch || batch > most_batch ||
      columns < least_columns || !is_compact || size == 0 || size > INT32_MAX) {
    return false;
  }
  const float* values = sparse.data;
  const double terms =
      sum_over_indices(size, [=](std::int64_t i) { return values[i] != 0 ? 1.F : 0.F; });
  // Wider vectors make the terms cheaper, but not the finding and packing.
  return terms < (vectors == Vectors::avx2 ? 0.5 : 0.25) * static_cast<double>(size);
}

void find_terms(const Matrix& sparse, SparseScratch& room) {
  const auto size = static_cast<std::size_t>(sparse.rows * sparse.columns);
  room.terms.resize(std::max(room.terms.size(), size + 1));
  room.starts.assign(1, 0);
  Term* terms = room.terms.data();
  std::int32_t count = 0;
  for (std::int64_t first = 0; first < sparse.columns; first += sparse_depth) {
    const Matrix own = part(sparse, 0, sparse.rows, first, sparse_depth);
    for (std::int64_t row = 0; row < own.rows; ++row) {
      for (std::int32_t column = 0; column < own.columns; ++column) {
        const float value = own.data[row * own.row_step + column * own.column_step];
        terms[count] = {.value = value, .column = column};
        count += value != 0 ? 1 : 0;
      }
      room.starts.push_back(count);
    }
  }
}

void multiply_panel([[maybe_unused]] const SparseBlock& block, [[maybe_unused]] Vectors vectors) {
#ifdef __x86_64__
  vectors == Vectors::avx512 ? multiply_with_avx512(block) : multiply_with_avx2(block);
#endif
}

Upcoming memory_of(const Matrix& matrix) {
  const Matrix rows = matrix.column_step == 1 ? matrix : transposed(matrix);
  return {
      .arrays = {rows.data}, .rows = rows.rows, .row_step = rows.row_step, .columns = rows.columns};
}

void multiply_in_pieces(const Matrix& left, const Matrix& right, Consumer& consumer,
                        Vectors vectors) {
  SparseScratch& room = sparse_scratch();
  find_terms(left, room);
  for (std::int64_t first = 0; first < right.columns; first += piece_columns) {
    const std::int64_t columns = std::min(piece_columns, right.columns - first);
    for (std::int64_t row = 0; row < left.rows; row += piece_rows) {
      const std::int64_t rows = std::min(piece_rows, left.rows - row);
      const std::int64_t offset = row * right.columns + first;
      const std::int64_t blocks =
          ((columns - 1) / sparse_width + 1) * ((left.columns - 1) / sparse_depth + 1);
      std::int64_t done = 0;
      for (std::int64_t column = 0; column < columns; column += sparse_width) {
        for (std::int64_t term = 0; term < left.columns; term += sparse_depth, ++done) {
          SparseBlock block{.terms = room.terms.data(),
                            .starts = room.starts.data() + term / sparse_depth * left.rows + row,
                            .rows = rows,
                            .right = part(right, term, sparse_depth, first + column, sparse_width),
                            .panel = room.panels.data() + done * sparse_depth * sparse_width,
                            .packs = row == 0,
                            .sums = room.sums.data() + column,
                            .sums_step = piece_columns,
                            .continues = term > 0};
          // Each block fetches its share of what the consumer will touch.
          const std::int64_t from = done * rows / blocks;
          block.upcoming = {.rows = (done + 1) * rows / blocks - from,
                            .row_step = right.columns,
                            .columns = columns};
          std::ranges::transform(
              consumer.companions, block.upcoming.arrays, [&](const float* array) {
                return array == nullptr ? nullptr : array + offset + from * right.columns;
              });
          multiply_panel(block, vectors);
        }
      }
      for (std::int64_t i = 0; i < rows; ++i)
        consumer.take(offset + i * right.columns, room.sums.data() + i * piece_columns, columns);
    }
  }
}

class Copier final : public Consumer {
 public:
  explicit Copier(float* out) : out_(out) { companions[0] = out; }

  void take(std::int64_t offset, const float* values, std::int64_t count) override {
    std::copy_n(values, count, out_ + offset);
  }

 private:
  float* out_;
};

}  // namespace

void multiply_by_sparse(const Matrix& left, const Matrix& right, float* out, Vectors vectors) {
  if (!gains_from_zeros(right, right.columns, left.rows, vectors))
    return multiply(left, right, out, nullptr, vectors);
  SparseScratch& room = sparse_scratch();
  find_terms(transposed(right), room);
  const Matrix dense = transposed(left);
  const std::int64_t batch = right.columns;
  for (std::int64_t column = 0; column < dense.columns; column += sparse_width) {
    for (std::int64_t term = 0; term < dense.rows; term += sparse_depth) {
      const std::int64_t next = term + sparse_depth;
      SparseBlock block{.terms = room.terms.data(),
                        .starts = room.starts.data() + term / sparse_depth * batch,
                        .rows = batch,
                        .right = part(dense, term, sparse_depth, column, sparse_width),
                        .panel = room.panels.data(),
                        .sums = room.sums.data(),
                        .continues = term % block_depth != 0};
      if (next < dense.rows) {
        block.upcoming = memory_of(part(dense, next, sparse_depth, column, sparse_width));
      } else if (column + sparse_width < dense.columns) {
        block.upcoming =
            memory_of(part(dense, 0, sparse_depth, column + sparse_width, sparse_width));
      }
      multiply_panel(block, vectors);
      if (next < dense.rows && next % block_depth != 0) continue;
      for (std::int64_t j = 0; j < block.right.columns; ++j) {
        float* row = out + (column + j) * batch;
        for (std::int64_t i = 0; i < batch; ++i) {
          const float sum = block.sums[i * sparse_width + j];
          row[i] = term < block_depth ? sum : sum + row[i];
        }
      }
    }
  }
}

void multiply_sparse(const Matrix& left, const Matrix& right, float* out, Vectors vectors) {
  if (!gains_from_zeros(left, left.columns, right.columns, vectors))
    return multiply(left, right, out, nullptr, vectors);
  Copier copier(out);
  multiply_in_pieces(left, right, copier, vectors);
}

void multiply_sparse(const Matrix& left, const Matrix& right, Consumer& consumer, Vectors vectors) {
  if (!gains_from_zeros(left, left.columns, right.columns, vectors))
    return multiply(left, right, consumer, vectors);
  multiply_in_pieces(left, right, consumer, vectors);
}

}  // namespace parasol::kernels
