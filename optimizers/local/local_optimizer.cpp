#include "optimizers/local/local_optimizer.hpp"

#include <algorithm>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/catalogue.hpp"

namespace parasol {

Tensor& OptimizerState::moment(std::string_view name, const Tensor& like, double initial) {
  const auto found = moments.find(name);
  if (found != moments.end()) return found->second;
  return moments.emplace(name, kernels::blank_like(like).fill_(initial)).first->second;
}

void LocalOptimizer::step(Tensor& weights, const Tensor& gradient, double lr,
                          OptimizerState& state) const {
  Tensor clipped = gradient;
  if (clipping_.value > 0) clipped = clipped.clamp(-clipping_.value, clipping_.value);
  if (clipping_.norm > 0) {
    const double factor = clipping_.norm / (kernels::norm(clipped) + 1e-6);
    if (factor < 1) clipped = clipped.mul(factor);
  }
  ++state.steps;
  update(weights, {.whole = std::move(clipped)}, lr, state);
}

void LocalOptimizer::step(Tensor& weights, const GradientPieces& pieces, double lr,
                          OptimizerState& state) const {
  ++state.steps;
  update(weights, {.pieces = &pieces}, lr, state);
}

const std::vector<OptimizerInfo>& local_optimizers() {
  static const std::vector<OptimizerInfo> all{sgd_info(),     adam_info(),    adamw_info(),
                                              adagrad_info(), rmsprop_info(), muon_info()};
  return all;
}

const OptimizerInfo& local_optimizer(std::string_view name) {
  const auto found = std::ranges::find(local_optimizers(), name, &OptimizerInfo::name);
  if (found == local_optimizers().end()) {
    throw std::out_of_range("no optimizer is called " + std::string(name));
  }
  return *found;
}

}  // namespace parasol
