#pragma once

// A plug-in's model takes the place of both the built-in models and their data.

#include <memory>

#include "optimizers/objective.hpp"

namespace parasol {

struct Experiment;

/// Notes its hashes and its file in the experiment. Throws InputError.
std::shared_ptr<const Objective> load_plugin_model(Experiment& experiment);

}  // namespace parasol
