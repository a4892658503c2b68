#pragma once

// Single-pass loops over flat tensors, vectorised for the CPU that runs them.

#include <array>
#include <cstdint>
#include <stdexcept>

#include "optimizers/tensor.hpp"

namespace parasol::kernels {
namespace detail {

#ifdef __x86_64__
template <class Work>
[[gnu::target("avx512f"), gnu::flatten]] auto with_avx512(Work work) {
  return work();
}

template <class Work>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(Work work) {
  return work();
}
#endif

template <class Work>
auto with_widest_vectors(Work work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return with_avx512(work);
  if (__builtin_cpu_supports("avx2")) return with_avx2(work);
#endif
  return work();
}

/// Throws, and says what elements() has found wrong.
[[noreturn]] void refuse_elements(const Tensor& tensor, const Tensor& like, at::ScalarType type);

}  // namespace detail

/// Calls `work.operator()<T>()`, where T is the tensor's element type.
template <class Work>
auto with_precision(const Tensor& tensor, Work work) {
  if (tensor.scalar_type() == at::kDouble) return work.template operator()<double>();
  return work.template operator()<float>();
}

/// The elements of `tensor`, which must be as many as those of `like`, and on its device.
template <class T>
T* elements(const Tensor& tensor, const Tensor& like) {
  constexpr at::ScalarType type = c10::CppTypeToScalarType<T>::value;
  // Unlike data_ptr<T>(), this is inlined, which a 2-D problem notices.
  if (!tensor.defined() || !tensor.is_contiguous() || tensor.numel() != like.numel() ||
      tensor.device() != like.device() || tensor.scalar_type() != type) {
    detail::refuse_elements(tensor, like, type);
  }
  return static_cast<T*>(tensor.mutable_data_ptr());
}

/// Calls `body(i)` for i in 0 .. count-1. The calls must not depend on each other.
template <class Body>
void for_each_index(std::int64_t count, Body body) {
  detail::with_widest_vectors([count, body] {
    // A copy on this frame tells the compiler that stores cannot change the captures.
    const Body local = body;
    const std::int64_t end = count;
#pragma omp simd
    for (std::int64_t i = 0; i < end; ++i) local(i);
  });
}

/// The sum of `term(i)` in float64, in an order that no vector width changes.
template <class Term>
double sum_over_indices(std::int64_t count, Term term) {
  return detail::with_widest_vectors([count, term] {
    constexpr std::int64_t lanes = 16;
    const Term local = term;
    std::array<double, lanes> sums{};
    std::int64_t first = 0;
    for (; first + lanes <= count; first += lanes) {
#pragma omp simd
      for (std::int64_t lane = 0; lane < lanes; ++lane) sums[lane] += local(first + lane);
    }
    double total = 0;
    for (; first < count; ++first) total += local(first);
    if (count < lanes) return total;
    for (const double sum : sums) total += sum;
    return total;
  });
}

}  // namespace parasol::kernels
