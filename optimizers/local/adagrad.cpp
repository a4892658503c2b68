// torch.optim.Adagrad, in one pass.

#include <cmath>

#include "optimizers/kernels/loops.hpp"
#include "optimizers/local/catalogue.hpp"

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
  void update(Tensor& weights, const Tensor& gradient, double lr,
              OptimizerState& state) const override {
    kernels::with_precision(weights, [&]<class T>() {
      T* w = kernels::elements<T>(weights, weights);
      const T* g = kernels::elements<T>(gradient, weights);
      T* sum = kernels::elements<T>(state.moment("sum", weights, initial_sum_), weights);
      const auto rate = static_cast<T>(lr / (1 + static_cast<double>(state.steps - 1) * lr_decay_));
      const auto eps = static_cast<T>(eps_);
      const auto decay = static_cast<T>(weight_decay_);
      kernels::for_each_index(weights.numel(), [=](std::int64_t i) {
        const T slope = g[i] + decay * w[i];
        const T total = sum[i] += slope * slope;
        w[i] -= rate * slope / (std::sqrt(total) + eps);
      });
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
