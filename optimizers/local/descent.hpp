#pragma once

#include "optimizers/kernels/products.hpp"
#include "optimizers/kernels/running.hpp"
#include "optimizers/local/local_optimizer.hpp"

namespace parasol {

/// Steps on each piece of a gradient as it is made.
template <class Step>
class PieceStepper final : public kernels::Consumer {
 public:
  PieceStepper(const Step& step, const OptimizerState& state) : step_(step) {
    int count = 0;
    companions[count++] = step.weights;
    for (const auto& [name, moment] : state.moments) {
      if (count < most_companions) companions[count++] = moment.template const_data_ptr<float>();
    }
  }

  void take(std::int64_t offset, const float* values, std::int64_t count) override {
    kernels::for_each_index(count, kernels::Descent<float, Step>{step_, values, offset});
  }

 private:
  Step step_;
};

/// Takes one of the steps in passes/steps.hpp for every weight.
template <class T, class Step>
void descend(const Step& step, const Tensor& weights, const Gradient& gradient,
             const OptimizerState& state) {
  if constexpr (std::is_same_v<T, float>) {
    if (gradient.pieces != nullptr) {
      PieceStepper stepper(step, state);
      return (*gradient.pieces)(stepper);
    }
  }
  kernels::run(kernels::Descent<T, Step>{step, kernels::elements<T>(gradient.whole, weights)},
               weights);
}

}  // namespace parasol
