#include <immintrin.h>

#include "optimizers/kernels/product_tiles.hpp"
#include "optimizers/kernels/sparse_tiles.hpp"

namespace parasol::kernels {
namespace {

struct Avx512 {
  using Vector = float __attribute__((vector_size(64)));
  static constexpr int vectors = 4;
  static Vector multiply_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
};

}  // namespace

void multiply_with_avx512(const ProductBlock& block) { Tiles<Avx512>::multiply(block); }

void multiply_with_avx512(const SparseBlock& block) { SparseTiles<Avx512>::multiply(block); }

}  // namespace parasol::kernels
