#pragma once

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// Throws InputError for a run that cannot fit in this machine's memory.
void check_memory(const Experiment& experiment);

}  // namespace parasol
