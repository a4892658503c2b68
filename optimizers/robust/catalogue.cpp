#include "optimizers/robust/catalogue.hpp"

#include <algorithm>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

// Neither is ever destroyed, since some entries may be Python's.

std::deque<AggregatorInfo>& known_aggregators() {
  static auto& all = *new std::deque<AggregatorInfo>{
      mean_info(), median_info(),           trimmed_mean_info(),
      krum_info(), geometric_median_info(), centred_clipping_info()};
  return all;
}

std::deque<AttackInfo>& known_attacks() {
  static auto& all = *new std::deque<AttackInfo>{sign_flip_info(), label_flip_info(), alie_info(),
                                                 ipm_info(),       mimic_info(),      nan_info()};
  return all;
}

template <class Info>
const Info& entry_called(const std::deque<Info>& all, std::string_view name, const char* kind) {
  const auto found = std::ranges::find(all, name, &Info::name);
  if (found == all.end()) throw InputError("no {} is called {}: choose another", kind, name);
  return *found;
}

}  // namespace

const std::deque<AggregatorInfo>& aggregators() { return known_aggregators(); }
const std::deque<AttackInfo>& attacks() { return known_attacks(); }

void add_aggregator(AggregatorInfo info) { known_aggregators().push_back(std::move(info)); }
void add_attack(AttackInfo info) { known_attacks().push_back(std::move(info)); }

const AggregatorInfo& aggregator_called(std::string_view name) {
  return entry_called(aggregators(), name, "aggregator");
}

const AttackInfo& attack_called(std::string_view name) {
  return entry_called(attacks(), name, "attack");
}

}  // namespace parasol
