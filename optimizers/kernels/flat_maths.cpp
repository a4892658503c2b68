#include "optimizers/kernels/flat_maths.hpp"

#include <cmath>
#include <cstring>

#include <ATen/EmptyTensor.h>

#include "optimizers/kernels/running.hpp"

namespace parasol::kernels {
namespace {

/// `target` may be `a`.
template <template <class> class Pass>
void combine(const Tensor& target, const Tensor& a, const Tensor& b, double scale) {
  with_precision(a, [&]<class T>() {
    run(Pass<T>{elements<T>(target, a), elements<T>(a, a), elements<T>(b, a),
                static_cast<T>(scale)},
        a);
  });
}

template <template <class> class Pass>
Tensor combined(const Tensor& a, const Tensor& b, double scale) {
  Tensor result = blank_like(a);
  combine<Pass>(result, a, b, scale);
  return result;
}

/// The sum of no squares is -0.0.
double root(double sum) { return std::sqrt(sum + 0.0); }

Fingerprint fingerprint_in(const Terms& terms) {
  return {.hash = terms.hash, .finite = terms.not_finite == 0};
}

template <bool damped>
CentreUpdate update(CommitParts parts, double setting) {
  Tensor next = blank_like(parts.centre);
  const Terms terms = with_precision(next, [&]<class T>() {
    return run(CentreUpdating<T, damped>{.next = elements<T>(next, next),
                                         .centre = elements<T>(parts.centre, next),
                                         .served = elements<T>(parts.served, next),
                                         .delta = elements<T>(parts.delta, next),
                                         .setting = static_cast<T>(setting)},
               next);
  });
  const double mean_factor = damped ? terms.factor / static_cast<double>(next.numel()) : setting;
  return {.from = std::move(parts),
          .next = std::move(next),
          .fingerprint = fingerprint_in(terms),
          .norm = root(terms.squared_norm),
          .distance = root(terms.squared_distance),
          .mean_factor = mean_factor};
}

}  // namespace

Tensor blank_like(const Tensor& like) {
  if (!like.is_cpu()) return like.new_empty(like.sizes());
  // Skips the dispatcher, which would cost a 2-D problem more than its maths.
  return at::detail::empty_cpu(like.sizes(), like.scalar_type());
}

Tensor scaled_difference(const Tensor& a, const Tensor& b, double scale) {
  return combined<ScaledDifference>(a, b, scale);
}

Tensor scaled_sum(const Tensor& a, const Tensor& b, double scale) {
  return combined<ScaledSum>(a, b, scale);
}

void add_scaled(Tensor& target, const Tensor& b, double scale) {
  combine<ScaledSum>(target, target, b, scale);
}

Tensor pull_towards(Tensor& replica, const Tensor& centre, double alpha) {
  return combined<ElasticPull>(replica, centre, alpha);
}

void copy(Tensor& target, const Tensor& source) {
  with_precision(source, [&]<class T>() {
    T* to = elements<T>(target, source);
    const T* from = elements<T>(source, source);
    if (source.is_cpu()) {
      std::memmove(to, from, source.nbytes());
    } else {
      target.view({-1}).copy_(source.view({-1}));
    }
  });
}

double norm(const Tensor& a) {
  return with_precision(
      a, [&]<class T>() { return root(run(SquaredNorm<T>{elements<T>(a, a)}, a).squared_norm); });
}

double distance(const Tensor& a, const Tensor& b) {
  if (a.is_same(b)) return 0;
  return with_precision(a, [&]<class T>() {
    return root(run(SquaredDistance<T>{elements<T>(a, a), elements<T>(b, a)}, a).squared_distance);
  });
}

Fingerprint fingerprint(const Tensor& a) {
  return with_precision(
      a, [&]<class T>() { return fingerprint_in(run(Fingerprinting<T>{elements<T>(a, a)}, a)); });
}

CentreUpdate scaled_update(CommitParts parts, double scale) {
  return update<false>(std::move(parts), scale);
}

CentreUpdate damped_update(CommitParts parts, double gamma) {
  return update<true>(std::move(parts), gamma);
}

}  // namespace parasol::kernels
