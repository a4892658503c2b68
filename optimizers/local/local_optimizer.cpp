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
  // The kernels pass over all weights, so the unused ones are put back afterwards.
  const auto unused = unused_in(gradient, state.offset);
  std::vector<std::pair<Tensor, TensorStore>> before;
  for (const WeightRange& range : unused) {
    TensorStore& moments = before.emplace_back(range.of(weights).clone(), TensorStore()).second;
    for (const auto& [name, moment] : state.moments) {
      if (moment.sizes() == weights.sizes()) moments[name] = range.of(moment).clone();
    }
  }
  ++state.steps;
  update(weights, {.whole = std::move(clipped)}, lr, state);
  for (std::size_t i = 0; i < unused.size(); ++i) {
    const auto& [own, moments] = before[i];
    unused[i].of(weights).copy_(own);
    for (const auto& [name, moment] : state.moments) {
      if (moment.sizes() != weights.sizes()) continue;
      const Tensor part = unused[i].of(moment);
      moments.contains(name) ? part.copy_(moments.at(name)) : part.zero_();
    }
  }
}

std::vector<WeightRange> LocalOptimizer::unused_in(const Tensor& gradient,
                                                   std::int64_t offset) const {
  std::vector<WeightRange> unused;
  for (const WeightRange& whole : maybe_unused_) {
    const std::int64_t first = std::max<std::int64_t>(whole.first - offset, 0);
    const std::int64_t end = std::min(whole.first + whole.size - offset, gradient.numel());
    const WeightRange range{.first = first, .size = end - first};
    if (range.size > 0 && kernels::norm(range.of(gradient)) == 0) unused.push_back(range);
  }
  return unused;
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
