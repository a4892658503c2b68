#pragma once

#include <string_view>

#include "actors/training.hpp"
#include "experiments/config/resolver.hpp"

namespace parasol {

SettingGroup node_group();

/// Takes those settings, and the clock, whose default follows from them.
void resolve_nodes(Resolver& resolver);

/// Whether other processes take part in the run.
bool across_nodes(const Settings& settings);
/// Joining and local nodes together, without the head.
int node_count(const Settings& settings);

/// Whether a setting says only how the nodes find and trust each other.
bool is_about_contact(std::string_view name);

/// Sets the shards and the takeover of data. Throws InputError if the rule cannot work that way.
void fit_to_nodes(Training& training, const Settings& settings);

}  // namespace parasol
