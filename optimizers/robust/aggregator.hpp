#pragma once

// The interfaces of robust aggregators, and of what simulated faulty workers send. An object holds
// settings only, and what changes goes into its context's store.

#include <cstdint>
#include <vector>

#include "optimizers/random.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// Flat tensors of one size and type. They are shared: never change one in place.
using Vectors = std::vector<Tensor>;

/// What an aggregator or an attack knows beside its vectors.
struct RoundContext {
  /// For an aggregator, how many vectors it is to withstand, which is under half of them. For an
  /// attack, how many commits it replaces.
  std::int64_t f = 0;
  /// Who sent each vector. Empty after bucketing.
  std::vector<int> workers{};
  /// A stream of its own for each round or commit, which all shards share.
  RandomStream random;
  /// Kept from call to call, and apart for each tensor and tag of a commit.
  TensorStore* store = nullptr;
};

class Aggregator {
 public:
  virtual ~Aggregator() = default;

  /// Before the run. Throws InputError if a whole round of `n` vectors is too few.
  virtual void check(std::int64_t /*n*/, std::int64_t /*f*/) const {}
  /// What stands in for the mean of the vectors, which are finite and at least one.
  virtual Tensor aggregate(const Vectors& vectors, const RoundContext& round) const = 0;
};

/// It overrides what its AttackInfo::Kind names.
class Attack {
 public:
  virtual ~Attack() = default;

  /// What a faulty worker sends in place of its own vector.
  virtual Tensor corrupt(const Tensor& own, const RoundContext& /*commit*/) const { return own; }
  /// What all of them send, given the round's honest vectors, which are at least one.
  virtual Tensor forge(const Vectors& honest, const RoundContext& /*round*/) const {
    return honest.front();
  }
};

}  // namespace parasol
