// torch.optim.SGD, in one pass.

#include "optimizers/input_error.hpp"
#include "optimizers/kernels/loops.hpp"
#include "optimizers/local/catalogue.hpp"

namespace parasol {
namespace {

class Sgd final : public LocalOptimizer {
 public:
  explicit Sgd(const Settings& settings)
      : momentum_(settings.real("momentum")),
        dampening_(settings.real("dampening")),
        weight_decay_(settings.real("weight-decay")),
        nesterov_(settings.flag("nesterov")) {
    if (momentum_ == 0 && (nesterov_ || dampening_ != 0)) {
      throw InputError("optimizer.{} does nothing without momentum: add --optimizer.momentum 0.9",
                       nesterov_ ? "nesterov" : "dampening");
    }
    if (nesterov_ && dampening_ != 0) {
      throw InputError("optimizer.nesterov cannot be damped: remove optimizer.dampening");
    }
  }

 protected:
  void update(Tensor& weights, const Tensor& gradient, double lr,
              OptimizerState& state) const override {
    kernels::with_precision(weights, [&]<class T>() {
      T* w = kernels::elements<T>(weights, weights);
      const T* g = kernels::elements<T>(gradient, weights);
      const auto rate = static_cast<T>(lr);
      const auto decay = static_cast<T>(weight_decay_);
      if (momentum_ == 0) {
        kernels::for_each_index(weights.numel(),
                                [=](std::int64_t i) { w[i] -= rate * (g[i] + decay * w[i]); });
        return;
      }
      T* velocity = kernels::elements<T>(state.moment("velocity", weights), weights);
      const auto momentum = static_cast<T>(momentum_);
      // PyTorch starts the velocity at the first gradient, undamped.
      const auto intake = static_cast<T>(state.steps == 1 ? 1 : 1 - dampening_);
      with_constant(nesterov_, [&]<bool nesterov>() {
        kernels::for_each_index(weights.numel(), [=](std::int64_t i) {
          const T slope = g[i] + decay * w[i];
          const T speed = velocity[i] = momentum * velocity[i] + intake * slope;
          w[i] -= rate * (nesterov ? slope + momentum * speed : speed);
        });
      });
    });
  }

 private:
  double momentum_;
  double dampening_;
  double weight_decay_;
  bool nesterov_;
};

}  // namespace

OptimizerInfo sgd_info() {
  return {
      .name = "sgd",
      .default_lr = 1e-3,
      .settings = {momentum_setting(),
                   Setting::real("dampening", "share of the gradient kept out of the momentum")
                       .by_default(0)
                       .at_least(0)
                       .at_most(1),
                   Setting::flag("nesterov", "use Nesterov's momentum"), weight_decay_setting(0)},
      .make = [](const Settings& settings) { return std::make_unique<Sgd>(settings); }};
}

}  // namespace parasol
