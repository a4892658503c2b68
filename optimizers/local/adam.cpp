// torch.optim.Adam and AdamW, in one pass. They differ only in where weight decay enters.

#include <cmath>

#include "optimizers/local/catalogue.hpp"
#include "optimizers/local/descent.hpp"

namespace parasol {
namespace {

class Adam final : public LocalOptimizer {
 public:
  Adam(const Settings& settings, bool decoupled)
      : beta1_(settings.real("beta1")),
        beta2_(settings.real("beta2")),
        eps_(settings.real("eps")),
        eps_before_correction_(settings.text_or("eps-placement", "") == "keras"),
        gradient_decay_(decoupled ? 0 : settings.real("weight-decay")),
        weight_decay_(decoupled ? settings.real("weight-decay") : 0) {}

 protected:
  void update(Tensor& weights, const Gradient& gradient, double lr,
              OptimizerState& state) const override {
    const auto steps = static_cast<double>(state.steps);
    const double unbias = 1 / std::sqrt(1 - std::pow(beta2_, steps));
    kernels::with_precision(weights, [&]<class T>() {
      const kernels::AdamStep<T> step{
          .weights = kernels::elements<T>(weights, weights),
          .mean = kernels::elements<T>(state.moment("mean", weights), weights),
          .square = kernels::elements<T>(state.moment("square", weights), weights),
          .mean_intake = static_cast<T>(1 - beta1_),
          .square_kept = static_cast<T>(beta2_),
          .square_intake = static_cast<T>(1 - beta2_),
          .rate = static_cast<T>(lr / (1 - std::pow(beta1_, steps))),
          .unbias = static_cast<T>(unbias),
          .eps = static_cast<T>(eps_before_correction_ ? eps_ * unbias : eps_),
          .decay = static_cast<T>(gradient_decay_),
          .shrink = static_cast<T>(1 - lr * weight_decay_)};
      descend<T>(step, weights, gradient, state);
    });
  }

 private:
  double beta1_;
  double beta2_;
  double eps_;
  bool eps_before_correction_;
  double gradient_decay_;
  double weight_decay_;
};

OptimizerInfo info(std::string name, bool decoupled) {
  const auto beta = [](std::string setting, std::string help, double fallback) {
    return Setting::real(std::move(setting), std::move(help))
        .by_default(fallback)
        .at_least(0)
        .below(1);
  };
  return {
      .name = std::move(name),
      .default_lr = 1e-3,
      .settings = {beta("beta1", "decay of the gradient's running mean", 0.9),
                   beta("beta2", "decay of the gradient's running mean square", 0.999),
                   eps_setting(1e-8),
                   Setting::text(
                       "eps-placement",
                       "keras adds eps before the bias correction; by default pytorch, after it")
                       .one_of({"pytorch", "keras"}),
                   weight_decay_setting(decoupled ? 1e-2 : 0)},
      .make = [decoupled](const Settings& settings) {
        return std::make_unique<Adam>(settings, decoupled);
      }};
}

}  // namespace

OptimizerInfo adam_info() { return info("adam", false); }

OptimizerInfo adamw_info() { return info("adamw", true); }

}  // namespace parasol
