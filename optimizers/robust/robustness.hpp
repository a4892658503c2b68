#pragma once

// A run's faulty workers and its aggregator, as the server's host applies them. Every commit of a
// round becomes the aggregate, so a rule's own mean gives that, and no rule knows of either.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "optimizers/robust/aggregator.hpp"
#include "optimizers/rule.hpp"

namespace parasol {

/// What comes before the aggregator.
enum class PreAggregation : std::uint8_t { none, bucketing, mixing };
inline constexpr std::array pre_aggregation_names{"none", "bucketing", "mixing"};

struct RobustState {
  /// The aggregator's and the attack's stores, each entry under a prefix.
  TensorStore stores;
  /// Aggregated rounds, and those in which no aggregator could be relied on.
  std::int64_t rounds = 0;
  std::int64_t outnumbered = 0;
};

struct Robustness {
  /// The workers from `first_faulty` on, who are the last.
  int faulty = 0;
  int first_faulty = 0;
  std::int64_t seed = 0;
  /// At most one is set: see AttackInfo::Kind, and Batch::flip_labels.
  std::shared_ptr<const Attack> corrupts{};
  std::shared_ptr<const Attack> forges{};
  std::optional<std::int64_t> flip_labels{};

  /// Null for the rule's own mean.
  std::shared_ptr<const Aggregator> aggregator{};
  std::int64_t f = 0;
  bool uses_f = false;
  PreAggregation first = PreAggregation::none;
  /// 1 without bucketing.
  std::int64_t bucket_size = 1;

  bool is_faulty(int worker) const { return faulty > 0 && worker >= first_faulty; }
  bool needs_rounds() const { return aggregator || forges; }
  /// Whether so short a last round is left out, as its faulty commits could decide the result.
  bool is_too_short(std::int64_t commits) const {
    return aggregator && f > 0 && commits <= 2 * f * bucket_size;
  }

  /// As a commit arrives. `served` is what its worker pulled, and `number` counts that one's
  /// commits.
  void on_commit(Commit& commit, const Tensor& served, std::int64_t number,
                 RobustState& state) const;
  /// As the rule takes its held commits.
  void on_round(std::vector<Commit>& round, const Tensor& centre, std::int64_t version,
                RobustState& state) const;
};

}  // namespace parasol
