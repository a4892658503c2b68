#pragma once

#include <vector>

#include "experiments/runs/memory_plan.hpp"

namespace parasol {

/// What the run needs on the GPU at this place in its DeviceMap. The data stay on the host.
std::vector<MemoryPart> plan_gpu_memory(const Experiment& experiment, std::size_t place);

/// Throws InputError for a run that cannot fit in what its GPUs have free.
void check_gpu_memory(const Experiment& experiment);

/// Describes a failure for want of a GPU's memory with this run's plan.
Rewording explain_full_gpus(const Experiment& experiment);

}  // namespace parasol
