#pragma once

// A RunSpec's faulty workers and aggregator, and their way into a Training.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "actors/protocol/training.hpp"
#include "optimizers/robust/catalogue.hpp"

namespace parasol {

struct RobustnessSpec {
  /// The last workers.
  int faulty = 0;
  /// From attack_called() and aggregator_called(), or one's own with a fingerprint. Each is
  /// followed by values for the settings that it declares.
  std::optional<AttackInfo> attack{};
  Settings attack_settings{};
  /// None for the rule's own mean.
  std::optional<AggregatorInfo> aggregator{};
  Settings aggregator_settings{};
  /// By default `faulty`.
  std::optional<std::int64_t> f{};
  PreAggregation first = PreAggregation::none;
  std::int64_t bucket_size = 2;
};

/// Of resolved settings, and back.
RobustnessSpec robustness_spec(const Settings& settings);
void describe_robustness(Settings& settings, const RobustnessSpec& spec);

/// Of the attack's and the aggregator's code, by the name of their attribute.
std::map<std::string, std::string> robustness_hashes(const RobustnessSpec& spec);

/// Once the rule is fitted and the shards are known. Throws InputError if they do not fit.
void add_robustness(Training& training, const RobustnessSpec& spec);

}  // namespace parasol
