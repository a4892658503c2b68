#pragma once

namespace parasol {

/// Than libtorch's library, which they are on AMD's CPUs with AVX-512.
bool own_products_are_faster();

/// There, sends libtorch's float32 mm, addmm and bmm to Parasol's own kernel. Call it before any
/// thread runs a model.
void install_fast_products();

}  // namespace parasol
