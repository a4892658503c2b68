#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/robust/aggregator.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

struct AggregatorInfo {
  std::string name;
  /// Its own, beside those that every aggregator has.
  std::vector<Setting> settings{};
  std::function<std::unique_ptr<Aggregator>(const Settings&)> make{};
  /// Whether it reads RoundContext::f.
  bool uses_f = false;
  /// Whether it gives the same on slices of the vectors, so that the server can be sharded.
  bool coordinatewise = false;
  /// Of the code of one that is not built in.
  std::string fingerprint{};
};

struct AttackInfo {
  enum class Kind : std::uint8_t {
    /// Attack::corrupt() changes each faulty commit as it arrives.
    corrupts,
    /// Attack::forge() replaces them once their round is complete.
    forges,
    /// Faulty workers train on wrong labels, and send what comes of that.
    flips_labels,
  };

  std::string name;
  Kind kind = Kind::corrupts;
  std::vector<Setting> settings{};
  std::function<std::unique_ptr<Attack>(const Settings&)> make{};
  /// As in AggregatorInfo.
  bool coordinatewise = false;
  std::string fingerprint{};
};

/// The first is `mean`.
const std::deque<AggregatorInfo>& aggregators();
const std::deque<AttackInfo>& attacks();

/// Before any run.
void add_aggregator(AggregatorInfo info);
void add_attack(AttackInfo info);

/// Throw InputError for an unknown name.
const AggregatorInfo& aggregator_called(std::string_view name);
const AttackInfo& attack_called(std::string_view name);

AggregatorInfo mean_info();
AggregatorInfo median_info();
AggregatorInfo trimmed_mean_info();
AggregatorInfo krum_info();
AggregatorInfo geometric_median_info();
AggregatorInfo centred_clipping_info();

AttackInfo sign_flip_info();
AttackInfo label_flip_info();
AttackInfo alie_info();
AttackInfo ipm_info();
AttackInfo mimic_info();
AttackInfo nan_info();

}  // namespace parasol
