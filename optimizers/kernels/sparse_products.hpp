#pragma once

// Products that skip the zeros of one factor, such as a ReLU's outputs. Every sum runs in the order
// of products.hpp, so finite factors give the same values. Where too few are zeros, or the
// product is small, they are that dense product.

#include "optimizers/kernels/products.hpp"

namespace parasol::kernels {

/// As multiply(), for zeros in `right`, which has few columns.
void multiply_by_sparse(const Matrix& left, const Matrix& right, float* out,
                        Vectors vectors = widest_vectors());

/// As multiply(), for zeros in `left`, which has few columns.
void multiply_sparse(const Matrix& left, const Matrix& right, float* out,
                     Vectors vectors = widest_vectors());
void multiply_sparse(const Matrix& left, const Matrix& right, Consumer& consumer,
                     Vectors vectors = widest_vectors());

}  // namespace parasol::kernels
