// torch.optim.RMSprop, in one pass.

#include "optimizers/local/catalogue.hpp"
#include "optimizers/local/descent.hpp"

namespace parasol {
namespace {

class RmsProp final : public LocalOptimizer {
 public:
  explicit RmsProp(const Settings& settings)
      : alpha_(settings.real("alpha")),
        momentum_(settings.real("momentum")),
        eps_(settings.real("eps")),
        weight_decay_(settings.real("weight-decay")),
        centered_(settings.flag("centered")) {}

 protected:
  void update(Tensor& weights, const Gradient& gradient, double lr,
              OptimizerState& state) const override {
    kernels::with_precision(weights, [&]<class T>() {
      with_constant(centered_, [&]<bool centered>() {
        with_constant(momentum_ > 0, [&]<bool heavy>() {
          run<T, centered, heavy>(weights, gradient, static_cast<T>(lr), state);
        });
      });
    });
  }

 private:
  template <class T, bool centered, bool heavy>
  void run(Tensor& weights, const Gradient& gradient, T rate, OptimizerState& state) const {
    const auto moment = [&](std::string_view name, bool used) {
      return used ? kernels::elements<T>(state.moment(name, weights), weights) : nullptr;
    };
    const kernels::RmsPropStep<T, centered, heavy> step{
        .weights = kernels::elements<T>(weights, weights),
        .square = moment("square", true),
        .mean = moment("mean", centered),
        .velocity = moment("velocity", heavy),
        .rate = rate,
        .kept = static_cast<T>(alpha_),
        .intake = static_cast<T>(1 - alpha_),
        .momentum = static_cast<T>(momentum_),
        .eps = static_cast<T>(eps_),
        .decay = static_cast<T>(weight_decay_)};
    descend<T>(step, weights, gradient, state);
  }

  double alpha_;
  double momentum_;
  double eps_;
  double weight_decay_;
  bool centered_;
};

}  // namespace

OptimizerInfo rmsprop_info() {
  return {.name = "rmsprop",
          .default_lr = 1e-2,
          .settings = {Setting::real("alpha", "decay of the gradient's running mean square")
                           .by_default(0.99)
                           .at_least(0)
                           .below(1),
                       Setting::flag("centered", "divide by the gradient's standard deviation"),
                       momentum_setting(), eps_setting(1e-8), weight_decay_setting(0)},
          .make = [](const Settings& settings) { return std::make_unique<RmsProp>(settings); }};
}

}  // namespace parasol
