#pragma once

#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// After the rule. Throws InputError if the run cannot have those clients, or its local epochs.
void add_population(Training& training, const RunSpec& spec);

}  // namespace parasol
