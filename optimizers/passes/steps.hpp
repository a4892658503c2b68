#pragma once

// The formulas of torch.optim for one weight, given its index and its gradient.

#include <cmath>

#include "optimizers/passes/passes.hpp"

namespace parasol::kernels {

template <class T>
struct SgdStep {
  T* weights;
  T rate;
  T decay;

  PARASOL_ANYWHERE void operator()(std::int64_t i, T gradient) const {
    weights[i] -= rate * (gradient + decay * weights[i]);
  }
};

template <class T, bool nesterov>
struct MomentumStep {
  T* weights;
  T* velocity;
  T rate;
  T decay;
  T momentum;
  T intake;

  PARASOL_ANYWHERE void operator()(std::int64_t i, T gradient) const {
    const T slope = gradient + decay * weights[i];
    const T speed = velocity[i] = momentum * velocity[i] + intake * slope;
    weights[i] -= rate * (nesterov ? slope + momentum * speed : speed);
  }
};

template <class T>
struct AdamStep {
  T* weights;
  T* mean;
  T* square;
  T mean_intake;
  T square_kept;
  T square_intake;
  T rate;
  T unbias;
  T eps;
  T decay;
  T shrink;

  PARASOL_ANYWHERE void operator()(std::int64_t i, T gradient) const {
    const T weight = weights[i];
    const T slope = gradient + decay * weight;
    const T m = mean[i] += mean_intake * (slope - mean[i]);
    const T v = square[i] = square_kept * square[i] + square_intake * slope * slope;
    weights[i] = shrink * weight - rate * m / (std::sqrt(v) * unbias + eps);
  }
};

template <class T>
struct AdagradStep {
  T* weights;
  T* sum;
  T rate;
  T eps;
  T decay;

  PARASOL_ANYWHERE void operator()(std::int64_t i, T gradient) const {
    const T slope = gradient + decay * weights[i];
    const T total = sum[i] += slope * slope;
    weights[i] -= rate * slope / (std::sqrt(total) + eps);
  }
};

template <class T, bool centered, bool heavy>
struct RmsPropStep {
  T* weights;
  T* square;
  T* mean;
  T* velocity;
  T rate;
  T kept;
  T intake;
  T momentum;
  T eps;
  T decay;

  PARASOL_ANYWHERE void operator()(std::int64_t i, T gradient) const {
    const T slope = gradient + decay * weights[i];
    T variance = square[i] = kept * square[i] + intake * slope * slope;
    if constexpr (centered) {
      const T m = mean[i] += intake * (slope - mean[i]);
      variance -= m * m;
    }
    T move = slope / (std::sqrt(variance) + eps);
    if constexpr (heavy) move = velocity[i] = momentum * velocity[i] + move;
    weights[i] -= rate * move;
  }
};

/// A step as a pass. `gradient` begins at the weight `first`.
template <class T, class Step>
struct Descent {
  Step step;
  const T* gradient;
  std::int64_t first = 0;

  PARASOL_ANYWHERE void operator()(std::int64_t i) const { step(first + i, gradient[i]); }
};

}  // namespace parasol::kernels
