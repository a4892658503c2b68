#pragma once

// Runs a pass where its tensors lie.

#include <array>

#include "optimizers/kernels/loops.hpp"
#include "optimizers/passes/gpu_pass.hpp"

namespace parasol::kernels {

/// On the calling thread's stream. Only a pass that sums waits for it.
Terms run_on_gpu(const GpuPass& pass, const Tensor& like);

/// The sums of a pass on the CPU, in an order that no vector width changes.
template <class Pass>
Terms sum_terms(std::int64_t count, const Pass& pass) {
  constexpr std::int64_t lanes = 16;
  Terms total;
  const std::int64_t whole = count / lanes * lanes;
  for (std::int64_t i = whole; i < count; ++i) total.add(pass(i));
  if (whole == 0) return total;
  detail::with_widest_vectors([whole, &pass, &total] {
    const Pass local = pass;
    std::array<double, lanes> norms{};
    std::array<double, lanes> distances{};
    std::array<double, lanes> factors{};
    std::array<std::uint32_t, lanes> hashes{};
    std::array<std::uint32_t, lanes> flaws{};
    for (std::int64_t first = 0; first < whole; first += lanes) {
#ifndef __clang__
#pragma GCC ivdep
#endif
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        const Terms terms = local(first + lane);
        norms[lane] += terms.squared_norm;
        distances[lane] += terms.squared_distance;
        factors[lane] += terms.factor;
        hashes[lane] += terms.hash;
        flaws[lane] |= terms.not_finite;
      }
    }
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      total.add({norms[lane], distances[lane], factors[lane], hashes[lane], flaws[lane]});
    }
  });
  return total;
}

/// Once for each element of `like`.
template <class Pass>
Terms run(const Pass& pass, const Tensor& like) {
  if (!like.is_cpu()) {
    if constexpr (std::is_constructible_v<GpuPass, Pass>) return run_on_gpu(pass, like);
    throw std::invalid_argument("on a GPU, this kernel takes float32 only");
  }
  if constexpr (sums_terms<Pass>) {
    return sum_terms(like.numel(), pass);
  } else {
    for_each_index(like.numel(), pass);
    return {};
  }
}

}  // namespace parasol::kernels
