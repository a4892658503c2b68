#pragma once

#include <vector>

#include "experiments/models/kernels/mlp.hpp"
#include "optimizers/kernels/products.hpp"

namespace parasol {

/// One batch through an Mlp, in float32 on the CPU. Activations have a row for each unit and
/// a column for each example. Weights are then always the left factor, which a dense product never
/// repacks. The other factor has a ReLU's zeros.
class HostMlp {
 public:
  /// Runs the forward pass.
  HostMlp(const std::vector<Mlp::Layer>& layers, const Tensor& weights, const Tensor& inputs);

  /// A row for each example.
  Tensor logits() const { return outputs_.back().t().contiguous(); }
  /// Turns the logits into the mean loss's gradient with respect to themselves.
  Score score(const Tensor& labels, bool clipped);

  // One of these may follow score().
  void backward(const Tensor& gradient) const;
  void backward(kernels::Consumer& consumer) const;

 private:
  kernels::Matrix matrix_of(std::size_t layer) const;
  kernels::Matrix inputs_of(std::size_t layer) const;
  /// From the last layer to the first, once its weights are no longer needed: the layer, the two
  /// factors of its matrix's gradient, and its bias's.
  template <class Visit>
  void for_each_gradient(Visit visit) const;

  const std::vector<Mlp::Layer>& layers_;
  const float* weights_;
  Tensor inputs_;
  std::int64_t examples_;
  std::vector<Tensor> outputs_;
};

}  // namespace parasol
