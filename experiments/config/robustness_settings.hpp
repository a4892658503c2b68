#pragma once

// The settings of faulty workers and of the aggregator.

#include <string>
#include <vector>

#include "experiments/config/resolver.hpp"

namespace parasol {

SettingGroup robustness_group();
/// The own settings of each aggregator and attack.
std::vector<SettingGroup> robustness_component_groups();

void resolve_robustness(Resolver& resolver);

/// For a sweep: whether a run with these settings has no use for that one of theirs, as it is of
/// another aggregator or attack, or no worker is faulty.
bool is_unused_by_robustness(const RawConfig& point, const std::string& name);

}  // namespace parasol
