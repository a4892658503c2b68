#include <ATen/ops/empty.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include "optimizers/cuda/launch.hpp"
#include "optimizers/devices/accelerator.hpp"

namespace parasol {
namespace {

class CudaAccelerator final : public Accelerator {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }

  void launch(const kernels::CardPass& pass, std::int64_t count, c10::Device card,
              kernels::Terms* block_sums) const override {
    const c10::cuda::CUDAGuard on_card(card);
    const cudaError_t status = kernels::launch_kernel(
        pass, count, block_sums, c10::cuda::getCurrentCUDAStream(card.index()).stream());
    TORCH_CHECK(status == cudaSuccess, "a CUDA kernel did not start: ", cudaGetErrorString(status));
  }

  Tensor pinned_like(const Tensor& like, c10::Device card) const override {
    const c10::cuda::CUDAGuard on_card(card);
    return at::empty(like.sizes(), at::TensorOptions(like.scalar_type()).pinned_memory(true));
  }

  CardMemory memory(c10::Device card) const override {
    const c10::cuda::CUDAGuard on_card(card);
    std::size_t free = 0;
    std::size_t total = 0;
    // On a full card even this may fail, and no free memory is then the right answer.
    if (cudaMemGetInfo(&free, &total) != cudaSuccess) static_cast<void>(cudaGetLastError());
    const auto held =
        c10::cuda::CUDACachingAllocator::getDeviceStats(card.index()).reserved_bytes[0];
    return {.free = static_cast<double>(free),
            .held = static_cast<double>(held.current),
            .peak = static_cast<double>(held.peak)};
  }

  void reset_peak(c10::Device card) const override {
    c10::cuda::CUDACachingAllocator::resetPeakStats(card.index());
  }
};

}  // namespace
}  // namespace parasol

extern "C" const parasol::Accelerator* parasol_accelerator() {
  static const parasol::CudaAccelerator accelerator;
  return &accelerator;
}
