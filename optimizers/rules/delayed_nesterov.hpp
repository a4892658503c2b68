#pragma once

#include <string>

#include "optimizers/rules/state.hpp"

namespace parasol {

/// Liu et al. (2024), algorithm 3. Every delta moves the weights, but the velocity changes once per
/// buffer.
struct DelayedMomentum {
  std::int64_t buffer = 1;
  double rate = 1;
  double momentum = 0;
  double activation = 0;

  /// The step before its rate, after `count` earlier ones. Its state's names end in `suffix`.
  Tensor step(TensorStore& store, const std::string& suffix, std::int64_t count,
              const Tensor& delta) const {
    const auto size = static_cast<double>(buffer);
    const Tensor share = delta.div(size);
    const Tensor& gathered = state(store, "gathered" + suffix, share).add_(share);
    const Tensor& velocity = state(store, "velocity" + suffix, share);
    double portion = activation;
    if ((count + 1) % buffer == 0) {
      velocity.mul_(momentum).add_(gathered);
      gathered.zero_();
      portion += 1 - activation * size;
    }
    return kernels::scaled_sum(share, velocity, portion * momentum);
  }
};

}  // namespace parasol
