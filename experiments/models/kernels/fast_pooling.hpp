#pragma once

namespace parasol {

/// Takes over max pooling of float32 images whose channels lie last, with the same bits. Call it
/// before any thread runs a model.
void install_fast_pooling();

}  // namespace parasol
