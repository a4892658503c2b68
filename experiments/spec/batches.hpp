#pragma once

#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// Deals out the examples of the training's objective, and fits that objective to the parts. Throws
/// InputError.
void add_batches(Training& training, const RunSpec& spec);

}  // namespace parasol
