#pragma once

#include <cuda_runtime_api.h>

#include "optimizers/kernels/card_pass.hpp"

namespace parasol::kernels {

/// As Accelerator::launch(), on the current card.
cudaError_t launch_kernel(const CardPass& pass, std::int64_t count, Terms* block_sums,
                          cudaStream_t stream);

}  // namespace parasol::kernels
