#pragma once

// Reads lists such as "2@1.5..4, 0@10" from the cluster's table. Both throw InputError.

#include <vector>

#include "actors/cluster/cluster.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// From `pause`.
std::vector<Interval> parse_pauses(const Settings& cluster, int workers);

/// From `join` and `crash`.
std::vector<Interval> parse_absences(const Settings& cluster, int workers);

}  // namespace parasol
