#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/settings/setting.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

namespace kernels {
class Consumer;
}

struct OptimizerState {
  std::int64_t steps = 0;
  TensorStore moments;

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

/// One of the two.
struct Gradient {
  Tensor whole{};
  const GradientPieces* pieces = nullptr;
};

/// A step with the formulas of torch.optim. It holds settings only, so threads may share it.
class LocalOptimizer {
 public:
  virtual ~LocalOptimizer() = default;

  void set_clipping(Clipping clipping) { clipping_ = clipping; }
  /// As ObjectiveInfo::shapes. Only an optimizer that is not elementwise needs them.
  virtual void set_shapes(const std::vector<std::vector<std::int64_t>>& /*shapes*/) {}

  /// Changes `weights` and `state`, never `gradient`.
  void step(Tensor& weights, const Tensor& gradient, double lr, OptimizerState& state) const;

  /// Whether it can step on a gradient as that is made. The bits are the same either way.
  bool takes_pieces() const { return elementwise() && clipping_.value == 0 && clipping_.norm == 0; }
  void step(Tensor& weights, const GradientPieces& pieces, double lr, OptimizerState& state) const;

  /// False if it cannot step on a slice of the weights.
  virtual bool elementwise() const { return true; }

 protected:
  /// `state.steps` already counts this step.
  virtual void update(Tensor& weights, const Gradient& gradient, double lr,
                      OptimizerState& state) const = 0;

 private:
  Clipping clipping_;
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
