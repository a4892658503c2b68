#pragma once

// What a run holds out must be new to the weights that it starts from. Both throw InputError.

#include "data/datasets/dataset.hpp"
#include "experiments/runs/inputs.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// On the data of `init`, data.test and data.validation are by default that run's.
void inherit_split(Settings& settings, const Dataset& data);

/// Refuses a test or validation example that `init`, or a run before it, trained on, and data
/// that are prepared otherwise than for `init` or an exported model. This may read
/// their data, so only a new run checks it, and no resume, replay or node does.
void check_init_split(const Settings& settings, Inputs& inputs);

/// Whether the run in `init` had that switch on.
bool init_had(const Settings& settings, const char* name);

}  // namespace parasol
