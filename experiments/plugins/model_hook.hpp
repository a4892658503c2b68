#pragma once

// A plug-in's model takes the place of both the built-in models and their data.

#include <memory>

#include "experiments/config/resolver.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

struct Experiment;

/// Takes the settings of the model, unless it is not a plug-in's. Returns whether it is.
bool resolve_plugin_model(Resolver& resolver);

/// Notes its hashes and its file in the experiment. Throws InputError.
std::shared_ptr<const Objective> load_plugin_model(Experiment& experiment);

}  // namespace parasol
