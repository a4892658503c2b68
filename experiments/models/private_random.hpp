#pragma once

#include <cstdint>
#include <optional>

#include <ATen/core/Generator.h>

namespace parasol {

/// While one exists, libtorch's random operators on this thread draw from a generator of its own.
/// They would otherwise share one between threads, and the order of the draws would be chance.
class PrivateRandom {
 public:
  /// Call it once before any thread runs a model.
  static void install();

  explicit PrivateRandom(std::uint64_t seed);
  PrivateRandom(const PrivateRandom&) = delete;
  PrivateRandom& operator=(const PrivateRandom&) = delete;
  ~PrivateRandom();

  bool used() const { return generator_.has_value(); }
  const at::Generator& generator();
  /// For one operator on a card.
  std::uint64_t next_seed();

 private:
  std::uint64_t seed_;
  std::optional<at::Generator> generator_;
  PrivateRandom* outer_;
};

/// Changes whenever anything draws from the shared generator, or seeds it.
at::Tensor shared_random_state();

}  // namespace parasol
