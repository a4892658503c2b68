#include "optimizers/local/stepped.hpp"

#include <algorithm>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"
#include "optimizers/kernels/products.hpp"

namespace parasol {

Tensor stepped(const LocalOptimizer& optimizer, const Tensor& weights, const Tensor& gradient,
               double lr, OptimizerState& state) {
  if (!weights.is_cpu() || weights.scalar_type() != at::kFloat || !optimizer.takes_pieces() ||
      !optimizer.unused_in(gradient, state.offset).empty()) {
    Tensor next = weights.clone();
    optimizer.step(next, gradient, lr, state);
    return next;
  }
  Tensor next = kernels::blank_like(weights);
  const float* old = kernels::elements<float>(weights, weights);
  const float* gradients = kernels::elements<float>(gradient, weights);
  // The step finds each copied piece still in cache.
  const GradientPieces pieces = [&](kernels::Consumer& consumer) {
    constexpr std::int64_t piece = 16'384;
    for (std::int64_t first = 0; first < weights.numel(); first += piece) {
      const std::int64_t count = std::min(piece, weights.numel() - first);
      std::copy_n(old + first, count, next.data_ptr<float>() + first);
      consumer.take(first, gradients + first, count);
    }
  };
  optimizer.step(next, pieces, lr, state);
  return next;
}

}  // namespace parasol
