#pragma once

#include "actors/cluster/cluster.hpp"
#include "experiments/config/resolver.hpp"

namespace parasol {

SettingGroup cluster_group();

/// Takes the cluster.* settings, with the preset's values as their defaults. Needs `clock`.
void resolve_cluster(Resolver& resolver);

/// All of the cluster but its traces. Throws InputError where settings do not fit the workers.
Cluster make_cluster(const Settings& settings);

}  // namespace parasol
