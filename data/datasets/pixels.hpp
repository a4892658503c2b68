#pragma once

// Which bytes are pixels, to be divided by 255, and which are numbers like any others.

#include "data/datasets/dataset.hpp"

namespace parasol {

/// Whether an input holds the bytes of images. With `all_bytes`, any bytes count. Throws InputError
/// if they could be either.
bool holds_pixels(Dataset& data, std::size_t input, bool all_bytes);

/// Gives a signed type to targets whose bytes are too low for images, as those of a map of classes
/// are, so that no loss takes them for pixels.
void retype_low_targets(Dataset& data);

}  // namespace parasol
