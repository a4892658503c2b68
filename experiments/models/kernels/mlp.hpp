#pragma once

#include <cstdint>
#include <vector>

#include "experiments/models/kernels/precision.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

/// A ReLU classifier under cross-entropy. Its weights lie as torch.nn.Linear's do: per layer, the
/// outputs x inputs matrix, then the bias. The backward pass is written out, so that each product
/// lands straight in the flat gradient, or in the optimizer.
class Mlp {
 public:
  struct Layer {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::int64_t offset = 0;

    std::int64_t bias_offset() const { return offset + outputs * inputs; }
    Tensor matrix(const Tensor& flat) const;
    Tensor bias(const Tensor& flat) const;
  };

  /// From the inputs to the classes. `clipped` is as in clipped_loss.hpp.
  explicit Mlp(const std::vector<std::int64_t>& widths, bool clipped = false);

  Tensor logits(const Tensor& weights, const Tensor& inputs) const;
  /// The mean over the batch, on the weights' device. `gradient` may be null.
  Score pass(const Tensor& weights, const Tensor& inputs, const Tensor& labels, Tensor* gradient,
             Precision precision = Precision::float32) const;
  /// As Objective::Pieces: in float32, on the host.
  Score pass(const Tensor& weights, const Tensor& inputs, const Tensor& labels,
             kernels::Consumer& consumer) const;

 private:
  std::vector<Layer> layers_;
  bool clipped_;
};

}  // namespace parasol
