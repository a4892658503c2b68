#pragma once

// One pass each over contiguous float32 or float64 tensors of equal size.

#include <cstdint>

#include "optimizers/tensor.hpp"

namespace parasol::kernels {

/// A new tensor of the same shape and type, with unset elements.
Tensor blank_like(const Tensor& like);

/// (a - b) * scale
Tensor scaled_difference(const Tensor& a, const Tensor& b, double scale);

/// a + b * scale
Tensor scaled_sum(const Tensor& a, const Tensor& b, double scale);

/// target += b * scale
void add_scaled(Tensor& target, const Tensor& b, double scale);

void copy(Tensor& target, const Tensor& source);

/// Euclidean, summed in float64.
double norm(const Tensor& a);
double distance(const Tensor& a, const Tensor& b);

struct Fingerprint {
  std::uint32_t hash = 0;
  bool finite = true;
};

/// A hash of the bits, and whether every element is finite.
Fingerprint fingerprint(const Tensor& a);

}  // namespace parasol::kernels
