#pragma once

#include <variant>

#include "optimizers/passes/steps.hpp"

namespace parasol::kernels {

/// Every pass that has a kernel. Weights on a GPU are float32.
using GpuPass = std::variant<
    ScaledDifference<float>, ScaledSum<float>, ElasticPull<float>, SquaredNorm<float>,
    SquaredDistance<float>, Fingerprinting<float>, CentreUpdating<float, false>,
    CentreUpdating<float, true>, Descent<float, SgdStep<float>>,
    Descent<float, MomentumStep<float, false>>, Descent<float, MomentumStep<float, true>>,
    Descent<float, AdamStep<float>>, Descent<float, AdagradStep<float>>,
    Descent<float, RmsPropStep<float, false, false>>,
    Descent<float, RmsPropStep<float, false, true>>,
    Descent<float, RmsPropStep<float, true, false>>, Descent<float, RmsPropStep<float, true, true>>,
    ScaledDifference<double>, ScaledSum<double>, SquaredNorm<double>, SquaredDistance<double>,
    Fingerprinting<double>>;

inline constexpr int threads_per_block = 256;

/// It depends on the count alone, and with it the order of every sum, whatever the GPU.
inline int blocks_for(std::int64_t count) {
  constexpr std::int64_t most = 1024;
  const std::int64_t needed = (count + threads_per_block - 1) / threads_per_block;
  return static_cast<int>(needed < most ? needed : most);
}

/// One thread's share of a pass: every (blocks * threads)-th index from its own.
template <class Pass>
PARASOL_ANYWHERE Terms run_thread(const Pass& pass, std::int64_t count, int blocks, int block,
                                  int thread) {
  Terms total;
  const std::int64_t stride = std::int64_t{blocks} * threads_per_block;
  for (std::int64_t i = std::int64_t{block} * threads_per_block + thread; i < count; i += stride) {
    if constexpr (sums_terms<Pass>) {
      total.add(pass(i));
    } else {
      pass(i);
    }
  }
  return total;
}

}  // namespace parasol::kernels
