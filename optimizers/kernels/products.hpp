#pragma once

// Float32 matrix products for batches of a few hundred rows. The left factor is read where it lies,
// so weights are never repacked, and a consumer can take the result while it is in cache. Every
// sum runs in one order, so AVX2 and AVX-512 give the same bits.

#include <cstdint>

namespace parasol::kernels {

/// Element (i, j) is `data[i * row_step + j * column_step]`.
struct Matrix {
  const float* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_step = columns;
  std::int64_t column_step = 1;
};

Matrix transposed(const Matrix& matrix);
/// At most that many rows and columns, from that element on.
Matrix part(Matrix matrix, std::int64_t row, std::int64_t rows, std::int64_t column,
            std::int64_t columns);

/// Takes a result piece by piece. Offsets count row by row.
class Consumer {
 public:
  static constexpr int most_companions = 4;

  virtual void take(std::int64_t offset, const float* values, std::int64_t count) = 0;

  /// Arrays that take() will touch at the same offsets. They are fetched during the arithmetic.
  // NOLINTNEXTLINE(*-avoid-c-arrays): a library's inline code must not be built for wider vectors.
  const float* companions[most_companions] = {};

 protected:
  ~Consumer() = default;
};

enum class Vectors : std::uint8_t { plain, avx2, avx512 };

/// The widest that this CPU has.
Vectors widest_vectors();

/// Overwrites `out`, whose rows follow each other, with `left` times `right`. A `bias` is added to
/// each row.
void multiply(const Matrix& left, const Matrix& right, float* out, const float* bias = nullptr,
              Vectors vectors = widest_vectors());

/// The same values, never all in memory at once.
void multiply(const Matrix& left, const Matrix& right, Consumer& consumer,
              Vectors vectors = widest_vectors());

}  // namespace parasol::kernels
