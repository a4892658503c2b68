#pragma once

#include <memory>

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// The analytic problem that the settings name. It adds its hashes and files. Throws InputError.
std::shared_ptr<const Objective> load_problem(Experiment& experiment, Inputs& inputs);

}  // namespace parasol
