#pragma once

// The model's tensors by name and shape, as they lie in the flat weights.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/tensor.hpp"

namespace parasol {

/// A run of flat weights.
struct WeightRange {
  std::int64_t first = 0;
  std::int64_t size = 0;

  Tensor of(const Tensor& flat) const { return flat.narrow(0, first, size); }
};

/// One tensor of the model.
struct Layer {
  std::string name;
  std::vector<std::int64_t> shape;
  WeightRange range;

  /// A view of its part of a flat tensor, in its shape.
  Tensor of(const Tensor& flat) const { return range.of(flat).view(shape); }
  /// The same with a row for each output. A vector is one row.
  Tensor matrix_of(const Tensor& flat) const { return range.of(flat).view({rows(), columns()}); }
  std::int64_t rows() const { return shape.size() < 2 ? 1 : shape.front(); }
  std::int64_t columns() const { return range.size / rows(); }
};

/// Some of the weights, which need not lie side by side.
struct Fragment {
  std::vector<WeightRange> ranges;

  std::int64_t size() const;
  /// Its values in a flat tensor, as a new tensor.
  Tensor of(const Tensor& flat) const;
  /// Writes `values` to their places, and returns `flat`.
  Tensor put(Tensor flat, const Tensor& values) const;
};

/// In the order of the model's parameters. An analytic problem has one, called weights.
class Layers {
 public:
  Layers() = default;
  /// Without names, each is called by its place.
  Layers(const std::vector<std::vector<std::int64_t>>& shapes,
         const std::vector<std::string>& names, std::int64_t weights);

  auto begin() const { return layers_.begin(); }
  auto end() const { return layers_.end(); }
  std::size_t size() const { return layers_.size(); }
  const Layer& operator[](std::size_t place) const { return layers_.at(place); }
  /// Throws std::out_of_range.
  const Layer& at(std::string_view name) const;
  std::int64_t weights() const { return weights_; }

  /// Deals the model out, in turn or else in runs. It deals the largest units of which there are
  /// enough: numbered blocks, modules, tensors, or equal slices. Throws InputError.
  std::vector<Fragment> fragments(std::int64_t count, bool in_turn = true) const;

 private:
  std::vector<WeightRange> units(std::int64_t least) const;

  std::vector<Layer> layers_;
  std::int64_t weights_ = 0;
};

}  // namespace parasol
