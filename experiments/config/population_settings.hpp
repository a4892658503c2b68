#pragma once

#include "actors/cluster/population.hpp"
#include "experiments/config/resolver.hpp"

namespace parasol {

SettingGroup population_group();

/// After the clock.
void resolve_population(Resolver& resolver);

Population make_population(const Settings& settings);

}  // namespace parasol
