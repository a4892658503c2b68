#pragma once

namespace parasol {

// Keras clips probabilities to [1e-7, 1 - 1e-7]. These are the cross-entropies of the two ends.
// An example whose loss lies outside them has no gradient.
inline constexpr double least_clipped_loss = 1.00000005e-7;
inline constexpr double most_clipped_loss = 16.11809565095832;

}  // namespace parasol
