#pragma once

#include "experiments/config/resolver.hpp"

namespace parasol {

SettingGroup node_group();

/// Takes those settings, and the clock, whose default follows from them.
void resolve_nodes(Resolver& resolver);

/// Whether other processes take part in the run.
bool across_nodes(const Settings& settings);
/// Joining and local nodes together, without the head.
int node_count(const Settings& settings);

/// Throws InputError if some process would get no worker.
void check_processes(const Settings& settings);

}  // namespace parasol
