#pragma once

#include "actors/protocol/training.hpp"
#include "actors/runtime/compute_pool.hpp"

namespace parasol {

/// CUDA loads each kernel at its first use, and sets up its libraries for each thread. So that no
/// real clock counts that, the pool's threads take a step on scratch weights, on each GPU.
void warm_up_gpus(const Training& training, ComputePool& pool);

}  // namespace parasol
