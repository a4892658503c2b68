#pragma once

#include "actors/cluster/population.hpp"
#include "experiments/config/resolver.hpp"

namespace parasol {

SettingGroup population_group();

/// After the clock.
void resolve_population(Resolver& resolver);

/// After the data are loaded, which may name the clients. Throws InputError.
Population make_population(const Settings& settings);

}  // namespace parasol
