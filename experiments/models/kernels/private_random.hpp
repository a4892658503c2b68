#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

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
  /// For one operator on a GPU.
  std::uint64_t next_seed();

 private:
  std::uint64_t seed_;
  std::optional<at::Generator> generator_;
  PrivateRandom* outer_;
};

/// Notices whether anything draws from the generator that all threads share, or seeds it, and then
/// puts it back as it was. A second one waits for the first.
class SharedRandomWatch {
 public:
  SharedRandomWatch();
  SharedRandomWatch(const SharedRandomWatch&) = delete;
  SharedRandomWatch& operator=(const SharedRandomWatch&) = delete;
  ~SharedRandomWatch();

  bool was_used() const;

 private:
  std::scoped_lock<std::mutex> only_one_;
  at::Tensor original_;
  at::Tensor marked_;
};

}  // namespace parasol
