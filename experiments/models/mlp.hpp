#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "data/datasets/dataset.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

/// The hidden sizes in "mlp:1000,2000,1000"; none in "mlp:". Throws InputError for anything else.
std::vector<std::int64_t> parse_mlp(std::string_view name);

/// A ReLU classifier under cross-entropy. Its weights lie as torch.nn.Linear's do: per layer, the
/// outputs x inputs matrix, then the bias. The backward pass is written out, so that each product
/// lands straight in the flat gradient.
class Mlp final : public Objective {
 public:
  Mlp(const std::vector<std::int64_t>& hidden, std::shared_ptr<const Dataset> data,
      std::int64_t seed, bool evaluate_training_set);

  const ObjectiveInfo& info() const override { return info_; }
  Tensor initial_weights() const override;
  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override;
  std::vector<double> evaluate(const Tensor& weights) const override;

 private:
  struct Layer {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::int64_t offset = 0;

    Tensor matrix(const Tensor& flat) const;
    Tensor bias(const Tensor& flat) const;
  };

  /// The input of every layer, then the logits.
  std::vector<Tensor> forward(const Tensor& weights, Tensor inputs) const;
  /// The mean over those rows. `gradient` may be null.
  Score pass(const Tensor& weights, const Split& split, std::span<const std::int64_t> rows,
             Tensor* gradient) const;
  Score pass_over_all(const Tensor& weights, const Split& split, Tensor* gradient) const;

  std::shared_ptr<const Dataset> data_;
  std::int64_t seed_;
  bool evaluate_training_set_;
  std::vector<Layer> layers_;
  ObjectiveInfo info_;
};

}  // namespace parasol
