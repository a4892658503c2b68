// torch.optim.Adagrad, in one pass.

#include "optimizers/local/catalogue.hpp"
#include "optimizers/local/descent.hpp"

namespace parasol {
namespace {

class Adagrad final : public LocalOptimizer {
 public:
  explicit Adagrad(const Settings& settings)
      : lr_decay_(settings.real("lr-decay")),
        initial_sum_(settings.real("initial-accumulator-value")),
        eps_(settings.real("eps")),
        weight_decay_(settings.real("weight-decay")) {}

 protected:
  void update(Tensor& weights, const Gradient& gradient, double lr,
              OptimizerState& state) const override {
    kernels::with_precision(weights, [&]<class T>() {
      const kernels::AdagradStep<T> step{
          .weights = kernels::elements<T>(weights, weights),
          .sum = kernels::elements<T>(state.moment("sum", weights, initial_sum_), weights),
          .rate = static_cast<T>(lr / (1 + static_cast<double>(state.steps - 1) * lr_decay_)),
          .eps = static_cast<T>(eps_),
          .decay = static_cast<T>(weight_decay_)};
      descend<T>(step, weights, gradient, state);
    });
  }

 private:
  double lr_decay_;
  double initial_sum_;
  double eps_;
  double weight_decay_;
};

}  // namespace

OptimizerInfo adagrad_info() {
  return {
      .name = "adagrad",
      .default_lr = 1e-2,
      .settings = {Setting::real("lr-decay", "the rate is divided by 1 + steps * this")
                       .by_default(0)
                       .at_least(0),
                   Setting::real("initial-accumulator-value", "starting sum of squared gradients")
                       .by_default(0)
                       .at_least(0),
                   eps_setting(1e-10), weight_decay_setting(0)},
      .make = [](const Settings& settings) { return std::make_unique<Adagrad>(settings); }};
}

}  // namespace parasol
