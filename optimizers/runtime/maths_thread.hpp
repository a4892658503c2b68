#pragma once

namespace parasol {

/// Every thread calls this before it touches a tensor; repeating it is free. It keeps libtorch on
/// the calling thread, since a product's bits depend on how many threads share it, and flushes
/// denormals, into which Adam's moments decay for inactive units.
void prepare_maths_thread();

}  // namespace parasol
