#include <immintrin.h>

#include "optimizers/kernels/product_tiles.hpp"
#include "optimizers/kernels/sparse_tiles.hpp"

namespace parasol::kernels {
namespace {

struct Avx2 {
  using Vector = float __attribute__((vector_size(32)));
  static constexpr int vectors = 2;
  static Vector multiply_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
};

}  // namespace

void multiply_with_avx2(const ProductBlock& block) { Tiles<Avx2>::multiply(block); }

void multiply_with_avx2(const SparseBlock& block) { SparseTiles<Avx2>::multiply(block); }

}  // namespace parasol::kernels
