#pragma once

#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// One that takes a step's examples in batches of `data.batch_size`, and weighs their gradients by
/// their labels. It is the objective itself if a step has one batch.
std::shared_ptr<const Objective> with_accumulation(std::shared_ptr<const Objective> objective,
                                                   const DataSpec& data);

}  // namespace parasol
