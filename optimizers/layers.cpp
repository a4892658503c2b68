#include "optimizers/layers.hpp"

#include <algorithm>
#include <stdexcept>

#include <ATen/ops/cat.h>
#include <c10/util/accumulate.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::string_view tensor_of(std::string_view name) { return name; }

std::string_view module_of(std::string_view name) { return name.substr(0, name.rfind('.')); }

/// Of blocks.3.mlp.weight, blocks.3.
std::string_view block_of(std::string_view name) {
  for (std::size_t start = 0, end = 0; (end = name.find('.', start)) != std::string_view::npos;
       start = end + 1) {
    if (name.find_first_not_of("0123456789", start) == end) return name.substr(0, end);
  }
  return module_of(name);
}

}  // namespace

std::int64_t Fragment::size() const {
  std::int64_t total = 0;
  for (const WeightRange& range : ranges) total += range.size;
  return total;
}

Tensor Fragment::of(const Tensor& flat) const {
  std::vector<Tensor> parts;
  parts.reserve(ranges.size());
  for (const WeightRange& range : ranges) parts.push_back(range.of(flat));
  return at::cat(parts);
}

Tensor Fragment::put(Tensor flat, const Tensor& values) const {
  if (values.dim() != 1 || values.numel() != size()) {
    throw std::invalid_argument(
        fmt::format("a fragment of {} weights is given {} values", size(), values.numel()));
  }
  std::int64_t first = 0;
  for (const WeightRange& range : ranges) {
    range.of(flat).copy_(values.narrow(0, first, range.size));
    first += range.size;
  }
  return flat;
}

Layers::Layers(const std::vector<std::vector<std::int64_t>>& shapes,
               const std::vector<std::string>& names, std::int64_t weights)
    : weights_(weights) {
  if (shapes.empty()) layers_.push_back({"weights", {weights}, {0, weights}});
  std::int64_t first = 0;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const WeightRange range{.first = first, .size = c10::multiply_integers(shapes[i])};
    if (range.size > 0)
      layers_.push_back({names.empty() ? std::to_string(i) : names.at(i), shapes[i], range});
    first += range.size;
  }
}

const Layer& Layers::at(std::string_view name) const {
  const auto found = std::ranges::find(layers_, name, &Layer::name);
  if (found == end()) throw std::out_of_range(fmt::format("the model has no tensor {}", name));
  return *found;
}

std::vector<WeightRange> Layers::units(std::int64_t least) const {
  std::vector<WeightRange> found;
  for (const auto unit_of : {block_of, module_of, tensor_of}) {
    for (std::size_t i = 0; i < size(); ++i) {
      if (i > 0 && unit_of(layers_[i].name) == unit_of(layers_[i - 1].name)) {
        found.back().size += layers_[i].range.size;
      } else {
        found.push_back(layers_[i].range);
      }
    }
    if (std::ssize(found) >= least) return found;
    found.clear();
  }
  for (std::int64_t i = 0; i < least; ++i) {
    const std::int64_t first = weights_ * i / least;
    found.push_back({.first = first, .size = weights_ * (i + 1) / least - first});
  }
  return found;
}

std::vector<Fragment> Layers::fragments(std::int64_t count, bool in_turn) const {
  if (count < 1 || count > weights_) {
    throw InputError("{0} weights do not make {1} fragments: ask for 1 to {0}", weights_, count);
  }
  const auto dealt = units(count);
  std::vector<Fragment> all(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < dealt.size(); ++i) {
    all[in_turn ? i % all.size() : i * all.size() / dealt.size()].ranges.push_back(dealt[i]);
  }
  return all;
}

}  // namespace parasol
