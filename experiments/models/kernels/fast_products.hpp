#pragma once

#include "optimizers/kernels/products.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// The last two axes, at one place along a first.
kernels::Matrix matrix_in(const Tensor& tensor, std::int64_t place = 0);

/// Than libtorch's library, which they are on AMD's CPUs with AVX-512.
bool own_products_are_faster();

/// There, sends libtorch's float32 mm, addmm and bmm to Parasol's own kernel. Call it before any
/// thread runs a model.
void install_fast_products();

}  // namespace parasol
