#pragma once

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// The model and its data. Notes their hashes and files in the experiment. Throws InputError.
std::shared_ptr<const Objective> load_model(Experiment& experiment, Inputs& inputs);

BatchPlan make_batch_plan(const Settings& settings, const Objective& objective);

}  // namespace parasol
