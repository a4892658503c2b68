#include "optimizers/kernels/flat_maths.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <ATen/EmptyTensor.h>
#include <xxhash.h>

#include "optimizers/kernels/loops.hpp"

namespace parasol::kernels {
namespace {

/// target[i] = formula(a[i], b[i], scale); `target` may be `a`.
template <class Formula>
void combine(Tensor& target, const Tensor& a, const Tensor& b, double scale, Formula formula) {
  with_precision(a, [&]<class T>() {
    T* out = elements<T>(target, a);
    const T* left = elements<T>(a, a);
    const T* right = elements<T>(b, a);
    const auto factor = static_cast<T>(scale);
    for_each_index(a.numel(), [=](std::int64_t i) { out[i] = formula(left[i], right[i], factor); });
  });
}

constexpr auto sum_formula = [](auto a, auto b, auto scale) { return a + b * scale; };

}  // namespace

Tensor blank_like(const Tensor& like) {
  // Skips the dispatcher, which would cost a 2-D problem more than its maths.
  return at::detail::empty_cpu(like.sizes(), like.scalar_type());
}

Tensor scaled_difference(const Tensor& a, const Tensor& b, double scale) {
  Tensor result = blank_like(a);
  combine(result, a, b, scale, [](auto x, auto y, auto factor) { return (x - y) * factor; });
  return result;
}

Tensor scaled_sum(const Tensor& a, const Tensor& b, double scale) {
  Tensor result = blank_like(a);
  combine(result, a, b, scale, sum_formula);
  return result;
}

void add_scaled(Tensor& target, const Tensor& b, double scale) {
  combine(target, target, b, scale, sum_formula);
}

void copy(Tensor& target, const Tensor& source) {
  with_precision(source, [&]<class T>() {
    std::memmove(elements<T>(target, source), elements<T>(source, source), source.nbytes());
  });
}

double norm(const Tensor& a) {
  return with_precision(a, [&]<class T>() {
    const T* values = elements<T>(a, a);
    return std::sqrt(sum_over_indices(a.numel(), [=](std::int64_t i) {
      const double value = values[i];
      return value * value;
    }));
  });
}

double distance(const Tensor& a, const Tensor& b) {
  if (a.is_same(b)) return 0;
  return with_precision(a, [&]<class T>() {
    const T* left = elements<T>(a, a);
    const T* right = elements<T>(b, a);
    return std::sqrt(sum_over_indices(a.numel(), [=](std::int64_t i) {
      const double gap = left[i] - right[i];
      return gap * gap;
    }));
  });
}

Fingerprint fingerprint(const Tensor& a) {
  return with_precision(a, [&]<class T>() {
    // Small enough that the second look at a block finds it in cache.
    constexpr std::int64_t block = 4096;
    const T* values = elements<T>(a, a);
    XXH64_hash_t hash = 0;
    double poison = 0;
    for (std::int64_t first = 0; first < a.numel(); first += block) {
      const std::int64_t count = std::min(block, a.numel() - first);
      const T* part = values + first;
      // Zero times a finite number is zero; times anything else, NaN.
      poison += sum_over_indices(count, [=](std::int64_t i) { return part[i] * T{0}; });
      hash = XXH3_64bits_withSeed(part, static_cast<std::size_t>(count) * sizeof(T), hash);
    }
    return Fingerprint{.hash = static_cast<std::uint32_t>(hash), .finite = !std::isnan(poison)};
  });
}

}  // namespace parasol::kernels
