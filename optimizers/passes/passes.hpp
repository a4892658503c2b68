#pragma once

// The maths of one element, for the CPU and for a GPU alike. A pass is called once for each
// index, in any order. If it returns Terms, they are summed.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "optimizers/passes/adag_factor.hpp"
#include "optimizers/passes/anywhere.hpp"

namespace parasol::kernels {

/// Adding -0.0 changes nothing, so the compiler drops the sums that a pass does not use.
struct Terms {
  double squared_norm = -0.0;
  double squared_distance = -0.0;
  double factor = -0.0;
  std::uint32_t hash = 0;
  std::uint32_t not_finite = 0;

  PARASOL_ANYWHERE void add(const Terms& other) {
    squared_norm += other.squared_norm;
    squared_distance += other.squared_distance;
    factor += other.factor;
    hash += other.hash;
    not_finite |= other.not_finite;
  }
};

template <class Pass>
inline constexpr bool sums_terms = std::is_invocable_r_v<Terms, Pass, std::int64_t>;

PARASOL_ANYWHERE inline double squared(double value) { return value * value; }

/// One to one, so that any one changed element changes the sum of the hashes.
PARASOL_ANYWHERE inline std::uint32_t scrambled(std::uint32_t bits) {
  bits = (bits ^ (bits >> 16U)) * 0x85ebca6bU;
  return bits ^ (bits >> 15U);
}

/// An element's share of a fingerprint.
template <class T>
PARASOL_ANYWHERE Terms marks_of(T value, std::int64_t index) {
  constexpr bool wide = sizeof(T) == 8;
  std::conditional_t<wide, std::uint64_t, std::uint32_t> bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  const auto high = static_cast<std::uint32_t>(bits >> (wide ? 32U : 0U));
  std::uint32_t key = (static_cast<std::uint32_t>(index) + 1) * 0x9e3779b1U;
  if constexpr (wide) key = scrambled(key ^ static_cast<std::uint32_t>(bits));
  constexpr std::uint32_t exponent = wide ? 0x7ff00000U : 0x7f800000U;
  return {.hash = scrambled(key ^ high), .not_finite = (high & exponent) == exponent ? 1U : 0U};
}

/// A window's difference, and AGN's commit.
template <class T>
struct ScaledDifference {
  T* out;
  const T* a;
  const T* b;
  T scale;

  PARASOL_ANYWHERE void operator()(std::int64_t i) const { out[i] = (a[i] - b[i]) * scale; }
};

template <class T>
struct ScaledSum {
  T* out;
  const T* a;
  const T* b;
  T scale;

  PARASOL_ANYWHERE void operator()(std::int64_t i) const { out[i] = a[i] + b[i] * scale; }
};

template <class T>
struct ElasticPull {
  T* out;
  T* replica;
  const T* centre;
  T alpha;

  PARASOL_ANYWHERE void operator()(std::int64_t i) const {
    const T move = (replica[i] - centre[i]) * alpha;
    out[i] = move;
    replica[i] -= move;
  }
};

template <class T>
struct SquaredNorm {
  const T* a;

  PARASOL_ANYWHERE Terms operator()(std::int64_t i) const {
    return {.squared_norm = squared(a[i])};
  }
};

template <class T>
struct SquaredDistance {
  const T* a;
  const T* b;

  PARASOL_ANYWHERE Terms operator()(std::int64_t i) const {
    return {.squared_distance = squared(a[i] - b[i])};
  }
};

template <class T>
struct Fingerprinting {
  const T* a;

  PARASOL_ANYWHERE Terms operator()(std::int64_t i) const { return marks_of(a[i], i); }
};

/// The server's whole work on a commit. If `damped`, `setting` is ADAG's gamma; otherwise a scale.
template <class T, bool damped>
struct CentreUpdating {
  T* next;
  const T* centre;
  const T* served;
  const T* delta;
  T setting;

  PARASOL_ANYWHERE Terms operator()(std::int64_t i) const {
    const T before = centre[i];
    const T change = delta[i];
    const T drift = served[i] - before;
    const T factor = damped ? adag_factor(drift, setting) : setting;
    const T after = before + change * factor;
    next[i] = after;
    const Terms marks = marks_of(after, i);
    return {.squared_norm = squared(change),
            .squared_distance = squared(drift),
            .factor = damped ? static_cast<double>(factor) : -0.0,
            .hash = marks.hash,
            .not_finite = marks.not_finite};
  }
};

}  // namespace parasol::kernels
