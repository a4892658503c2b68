// torch.optim.SGD, in one pass.

#include "optimizers/input_error.hpp"
#include "optimizers/local/catalogue.hpp"
#include "optimizers/local/descent.hpp"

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
  void update(Tensor& weights, const Gradient& gradient, double lr,
              OptimizerState& state) const override {
    kernels::with_precision(weights, [&]<class T>() {
      T* w = kernels::elements<T>(weights, weights);
      const auto rate = static_cast<T>(lr);
      const auto decay = static_cast<T>(weight_decay_);
      if (momentum_ == 0) {
        return descend<T>(kernels::SgdStep<T>{w, rate, decay}, weights, gradient, state);
      }
      with_constant(nesterov_, [&]<bool nesterov>() {
        const kernels::MomentumStep<T, nesterov> step{
            .weights = w,
            .velocity = kernels::elements<T>(state.moment("velocity", weights), weights),
            .rate = rate,
            .decay = decay,
            .momentum = static_cast<T>(momentum_),
            // PyTorch starts the velocity at the first gradient, undamped.
            .intake = static_cast<T>(state.steps == 1 ? 1 : 1 - dampening_)};
        descend<T>(step, weights, gradient, state);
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
