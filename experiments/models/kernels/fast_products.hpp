#pragma once

namespace parasol {

/// Sends libtorch's float32 mm, addmm and bmm to Parasol's own kernel, on the CPUs where
/// libtorch's library is the slower: AMD's with AVX-512. Call it before any thread runs a model.
void install_fast_products();

}  // namespace parasol
