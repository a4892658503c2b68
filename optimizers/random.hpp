#pragma once

#include <cstdint>

namespace parasol {

/// What a draw is for. The numbers are part of every seeded result: never change one.
enum class Purpose : std::uint8_t {
  initial_weights = 1,
  partition = 2,
  shuffle = 3,
  gradient_noise = 4,
  jitter = 5,
  step_time = 6,
  straggler = 7,
  validation = 8,
  search = 9,
  start = 10,
  rule = 11,
  compression = 12,
  problem = 13,
  dropout = 14,
  augmentation = 15,
  evaluation_subset = 16,
  shared_by_rule = 17,
  rule_on_server = 18,
  cohort = 24,
  client = 25,
  aggregation = 30,
  attack = 31,
};

/// Random numbers as a pure function of (seed, node, purpose, counter). With no state to advance,
/// one extra draw changes no other, and a checkpoint has nothing to save. The distributions are
/// our own because those of std:: differ between libraries.
class RandomStream {
 public:
  RandomStream(std::int64_t seed, std::int64_t node, Purpose purpose);

  /// An independent stream for one epoch, step or layer.
  RandomStream branch(std::int64_t index) const { return RandomStream(bits(index)); }

  std::uint64_t bits(std::int64_t counter) const;
  /// Strictly between 0 and 1.
  double uniform(std::int64_t counter) const;
  double normal(std::int64_t counter) const;

  /// Where a random permutation of 0 .. size-1 sends `index`. Needs no table.
  std::int64_t permuted(std::int64_t index, std::int64_t size) const;

 private:
  explicit RandomStream(std::uint64_t key) : key_(key) {}

  std::uint64_t key_;
};

}  // namespace parasol
