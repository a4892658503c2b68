#pragma once

#include "optimizers/local/local_optimizer.hpp"

namespace parasol {

/// The weights after a step, as a new tensor, for a host whose old ones are shared.
Tensor stepped(const LocalOptimizer& optimizer, const Tensor& weights, const Tensor& gradient,
               double lr, OptimizerState& state);

}  // namespace parasol
