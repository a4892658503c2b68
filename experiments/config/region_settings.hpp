#pragma once

// Where workers and servers stand, and the routes between those regions.

#include <vector>

#include "actors/cluster/cluster.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// The preset whose routes are measured ones.
inline constexpr const char* ten_regions = "ten-regions";

std::vector<Setting> region_settings();

/// Whether they, or their preset, give routes between regions.
bool has_routes(const Settings& settings);

/// Sets the regions and the routes. Throws InputError.
void add_regions(Cluster& cluster, const Settings& settings);

/// Throws InputError unless each worker and the server has a region, with routes to all others.
void check_regions(const Cluster& cluster, int workers);

}  // namespace parasol
