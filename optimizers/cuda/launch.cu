#include <new>

#include "optimizers/cuda/launch.hpp"

namespace parasol::kernels {
namespace {

template <class Pass>
__global__ void __launch_bounds__(threads_per_block)
    run_pass(const Pass pass, std::int64_t count, Terms* block_sums) {
  const int thread = static_cast<int>(threadIdx.x);
  [[maybe_unused]] const Terms own =
      run_thread(pass, count, static_cast<int>(gridDim.x), static_cast<int>(blockIdx.x), thread);
  if constexpr (sums_terms<Pass>) {
    // Shared memory takes no constructor. A tree, unlike atomics, adds in a fixed order.
    __shared__ alignas(Terms) unsigned char room[threads_per_block * sizeof(Terms)];
    Terms* sums = reinterpret_cast<Terms*>(room);
    new (sums + thread) Terms(own);
    for (int half = threads_per_block / 2; half > 0; half /= 2) {
      __syncthreads();
      if (thread < half) sums[thread].add(sums[thread + half]);
    }
    if (thread == 0) block_sums[blockIdx.x] = sums[0];
  }
}

}  // namespace

cudaError_t launch_kernel(const GpuPass& pass, std::int64_t count, Terms* block_sums,
                          cudaStream_t stream) {
  std::visit(
      [&](const auto& chosen) {
        run_pass<<<blocks_for(count), threads_per_block, 0, stream>>>(chosen, count, block_sums);
      },
      pass);
  return cudaGetLastError();
}

}  // namespace parasol::kernels
