#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/layers.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

struct ObjectiveInfo;

namespace kernels {
class Consumer;
}

struct OptimizerState {
  std::int64_t steps = 0;
  TensorStore moments;
  /// Where the weights begin among the model's, if they are a shard's slice. Set by the host.
  std::int64_t offset = 0;

  /// Made on first use, so that a worker that never steps holds no moments.
  Tensor& moment(std::string_view name, const Tensor& like, double initial = 0);
};

/// As torch.nn.utils.clip_grad_value_, then clip_grad_norm_. Zero turns a limit off.
struct Clipping {
  double value = 0;
  double norm = 0;
};

/// Makes a float32 gradient on the host, and hands each element over once.
using GradientPieces = std::function<void(kernels::Consumer&)>;

struct Gradient {
  /// One of these two.
  Tensor whole{};
  const GradientPieces* pieces = nullptr;
  /// The tensors that have none.
  std::vector<WeightRange> unused{};
};

/// One for each of ObjectiveInfo::shapes.
std::vector<WeightRange> ranges_of(const ObjectiveInfo& objective);

/// A step with the formulas of torch.optim. It holds settings only, so threads may share it.
class LocalOptimizer {
 public:
  virtual ~LocalOptimizer() = default;

  void set_clipping(Clipping clipping) { clipping_ = clipping; }
  /// Before any step. Throws InputError if the settings do not fit that objective.
  virtual void fit_to(const ObjectiveInfo& objective);

  /// Those without a gradient in this one, which begins at `offset`. A step leaves their weights
  /// and moments alone, as PyTorch does.
  std::vector<WeightRange> unused_in(const Tensor& gradient, std::int64_t offset) const;

  /// Changes `weights` and `state`, never `gradient`.
  void step(Tensor& weights, const Tensor& gradient, double lr, OptimizerState& state) const;

  /// Whether it can step on a gradient as that is made, if no tensor is unused. The bits are the
  /// same either way.
  virtual bool takes_pieces() const {
    return elementwise() && clipping_.value == 0 && clipping_.norm == 0;
  }
  void step(Tensor& weights, const GradientPieces& pieces, double lr, OptimizerState& state) const;

  /// False if it cannot step on a slice of the weights.
  virtual bool elementwise() const { return true; }

 protected:
  /// `state.steps` already counts this step.
  virtual void update(Tensor& weights, const Gradient& gradient, double lr,
                      OptimizerState& state) const = 0;

 private:
  Clipping clipping_;
  std::vector<WeightRange> maybe_unused_;
  bool unused_are_marked_ = false;
};

struct OptimizerInfo {
  std::string name;
  double default_lr = 0;
  std::vector<Setting> settings;
  std::function<std::unique_ptr<LocalOptimizer>(const Settings&)> make;
};

const std::vector<OptimizerInfo>& local_optimizers();

/// Throws std::out_of_range for an unknown name.
const OptimizerInfo& local_optimizer(std::string_view name);

}  // namespace parasol
