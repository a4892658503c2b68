#pragma once

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// Loads what the experiment's settings name, and makes their objects. Notes the files and their
/// hashes in the experiment, and the defaults that depend on them. Throws InputError.
RunSpec spec_from_settings(Experiment& experiment, Inputs& inputs, Timing timing);

}  // namespace parasol
