#pragma once

#include <cstdint>
#include <vector>

#include "optimizers/objective.hpp"

namespace parasol {

/// A ReLU classifier under cross-entropy. Its weights lie as torch.nn.Linear's do: per layer, the
/// outputs x inputs matrix, then the bias. The backward pass is written out, so that each product
/// lands straight in the flat gradient.
class Mlp {
 public:
  /// From the inputs to the classes.
  explicit Mlp(const std::vector<std::int64_t>& widths);

  /// The input of every layer, then the logits.
  std::vector<Tensor> forward(const Tensor& weights, const Tensor& inputs) const;
  /// The mean over the batch. `gradient` may be null.
  Score pass(const Tensor& weights, const Tensor& inputs, const Tensor& labels,
             Tensor* gradient) const;

 private:
  struct Layer {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::int64_t offset = 0;

    Tensor matrix(const Tensor& flat) const;
    Tensor bias(const Tensor& flat) const;
  };

  std::vector<Layer> layers_;
};

}  // namespace parasol
