#pragma once

#include <cuda_runtime_api.h>

#include "optimizers/passes/gpu_pass.hpp"

namespace parasol::kernels {

/// As Accelerator::launch(), on the current GPU.
cudaError_t launch_kernel(const GpuPass& pass, std::int64_t count, Terms* block_sums,
                          cudaStream_t stream);

}  // namespace parasol::kernels
