#pragma once

// One pass each over contiguous float32 or float64 tensors of equal size, on one device.

#include <cstdint>

#include "optimizers/tensor.hpp"

namespace parasol::kernels {

/// A new tensor of the same shape, type and device, with unset elements.
Tensor blank_like(const Tensor& like);

/// (a - b) * scale
Tensor scaled_difference(const Tensor& a, const Tensor& b, double scale);

/// a + b * scale
Tensor scaled_sum(const Tensor& a, const Tensor& b, double scale);

/// target += b * scale
void add_scaled(Tensor& target, const Tensor& b, double scale);

/// Takes (replica - centre) * alpha from the replica, and returns it.
Tensor pull_towards(Tensor& replica, const Tensor& centre, double alpha);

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

/// The centre, what a worker was served, and what it committed.
struct CommitParts {
  Tensor centre;
  Tensor served;
  Tensor delta;
};

/// The next centre, with what the same pass measured.
struct CentreUpdate {
  CommitParts from;
  Tensor next;
  /// Of `next`.
  Fingerprint fingerprint;
  /// Of the delta.
  double norm = 0;
  /// From what was served to the centre.
  double distance = 0;
  /// By which the delta's elements were multiplied.
  double mean_factor = 0;
};

/// centre + delta * scale
CentreUpdate scaled_update(CommitParts parts, double scale);

/// centre + delta / ((centre - served)^2 / gamma + 1)
CentreUpdate damped_update(CommitParts parts, double gamma);

}  // namespace parasol::kernels
