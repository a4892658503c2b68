#pragma once

#include "actors/protocol/training.hpp"
#include "actors/runtime/compute_pool.hpp"

namespace parasol {

/// CUDA loads each kernel at its first use, and sets up its libraries for each thread. A Task
/// copies its module. So that no real clock counts that, each thread takes a step on scratch
/// weights.
void warm_up(const Training& training, ComputePool& pool);

}  // namespace parasol
