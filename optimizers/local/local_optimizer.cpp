#include "optimizers/local/local_optimizer.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/catalogue.hpp"
#include "optimizers/objective.hpp"

namespace parasol {
namespace {

/// Keeps those that begin with -0. One element of each is read, and a GPU is waited for once.
void keep_marked(std::vector<WeightRange>& ranges, const Tensor& gradient) {
  const Tensor places = at::empty({std::ssize(ranges)}, at::kLong);
  std::ranges::transform(ranges, places.data_ptr<std::int64_t>(), &WeightRange::first);
  const Tensor firsts = on_host(gradient.index_select(0, moved_to(places, gradient.device())));
  std::vector<WeightRange> marked;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const float first = firsts.const_data_ptr<float>()[i];
    if (first == 0 && std::signbit(first)) marked.push_back(ranges[i]);
  }
  ranges = std::move(marked);
}

}  // namespace

Tensor& OptimizerState::moment(std::string_view name, const Tensor& like, double initial) {
  const auto found = moments.find(name);
  if (found != moments.end()) return found->second;
  return moments.emplace(name, kernels::blank_like(like).fill_(initial)).first->second;
}

std::vector<WeightRange> ranges_of(const ObjectiveInfo& objective) {
  std::vector<WeightRange> ranges;
  std::int64_t first = 0;
  for (const auto& shape : objective.shapes) {
    first += ranges.emplace_back(WeightRange{first, c10::multiply_integers(shape)}).size;
  }
  return ranges;
}

void LocalOptimizer::fit_to(const ObjectiveInfo& objective) {
  const auto ranges = ranges_of(objective);
  maybe_unused_.clear();
  for (const std::size_t place : objective.maybe_unused) maybe_unused_.push_back(ranges.at(place));
  unused_are_marked_ = objective.marks_unused;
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
  // Nor does PyTorch count a step without any gradient.
  if (unused_are_marked_ && !unused.empty() && unused.size() == maybe_unused_.size()) return;
  std::vector<std::pair<Tensor, TensorStore>> before;
  for (const WeightRange& range : unused) {
    TensorStore& moments = before.emplace_back(range.of(weights).clone(), TensorStore()).second;
    for (const auto& [name, moment] : state.moments) {
      if (moment.sizes() == weights.sizes()) moments[name] = range.of(moment).clone();
    }
  }
  ++state.steps;
  update(weights, {.whole = std::move(clipped), .unused = unused}, lr, state);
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
    if (range.size > 0) unused.push_back(range);
  }
  if (unused_are_marked_ && !unused.empty()) keep_marked(unused, gradient);
  std::erase_if(unused, [&](WeightRange range) { return kernels::norm(range.of(gradient)) != 0; });
  return unused;
}

void LocalOptimizer::step(Tensor& weights, const GradientPieces& pieces, double lr,
                          OptimizerState& state) const {
  ++state.steps;
  update(weights, {.pieces = &pieces}, lr, state);
}

const std::vector<OptimizerInfo>& local_optimizers() {
  static const std::vector<OptimizerInfo> all{
      with_selective_decay(sgd_info()),     with_selective_decay(adam_info()),
      with_selective_decay(adamw_info()),   with_selective_decay(adagrad_info()),
      with_selective_decay(rmsprop_info()), muon_info()};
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
