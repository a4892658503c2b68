#pragma once

#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// Adds the mean and the percentiles over the clients to the objective's metrics, if the spec asks
/// for them or has clients. The training needs its batches. Throws InputError.
void add_client_evaluation(Training& training, const RunSpec& spec);

}  // namespace parasol
