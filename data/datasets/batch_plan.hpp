#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

namespace parasol {

enum class Partition : std::uint8_t {
  /// Parts of one shuffle of the training set.
  iid,
  /// Parts in file order.
  contiguous,
  /// Every worker draws from its own shuffles of the whole set.
  none,
  /// Parts of BatchPlan::listed.
  listed,
};

/// How far a worker has come through its stream of samples, and where that stream ends.
struct Cursor {
  std::int64_t position = 0;
  std::int64_t quota = 0;

  bool exhausted() const { return position >= quota; }
};

/// Which examples are trained on, as a pure function of a part and a position. A part is a
/// worker's, or a client's if there are any. An epoch is a keyed permutation, never a copy. An
/// analytic problem has no examples, and counts a step as one sample.
struct BatchPlan {
  static constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

  std::int64_t examples = 0;
  int workers = 1;
  std::int64_t batch_size = 1;
  Partition partition = Partition::iid;
  std::int64_t seed = 0;
  /// For unequal parts: where each begins, and then `examples`. Empty for equal ones.
  std::vector<std::int64_t> boundaries{};
  /// Under Partition::listed: every example once, part after part.
  std::shared_ptr<const std::vector<std::int64_t>> listed{};
  /// If not 0, the population that shares the examples, in place of the workers.
  int clients = 0;
  /// The last workers, who have no part. Each draws from the whole set, as much as the others.
  int partless = 0;
  /// Whether a last batch of one example becomes part of the batch before it.
  bool joins_lone_example = false;

  int parts() const { return clients > 0 ? clients : workers - partless; }
  double mean_examples() const {
    return static_cast<double>(examples) / (partition == Partition::none ? 1 : parts());
  }

  /// Sizes the parts in proportion to `shares`, one for each part.
  void set_shares(const std::vector<double>& shares);

  /// The samples that a worker takes in a run of `length` epochs, or steps of an analytic problem.
  /// `length` may be infinite.
  std::int64_t quota(int worker, double length) const;

  /// The examples that a worker draws from; 1 for an analytic problem.
  std::int64_t examples_of(int worker) const;
  /// The example at that place in the part, before any shuffle.
  std::int64_t example_at(int part, std::int64_t place) const;
  /// The mean size of its batches, of which the last in each epoch may be short.
  double mean_batch(int worker) const;
  /// The batches of one pass over it.
  std::int64_t steps_per_epoch(int part) const;
  /// In its first steps.
  std::int64_t samples_in(int part, std::int64_t steps) const;
  /// The size of the next batch: smaller at the end of a part's epoch or of the quota.
  std::int64_t next_size(int worker, Cursor cursor) const;

  /// A client begins at position 0 each time that it is drawn, with the shuffles of that `draw`.
  std::vector<std::int64_t> next_examples(int worker, Cursor cursor, std::int64_t draw = 0) const;
};

}  // namespace parasol
