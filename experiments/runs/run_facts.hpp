#pragma once

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// The attributes that let a reader of the run file compare runs and read metrics without guessing.
Attributes run_facts(const Experiment& experiment);

}  // namespace parasol
