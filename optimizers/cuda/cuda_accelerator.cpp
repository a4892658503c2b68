#include <dlfcn.h>

#include <filesystem>

#include <ATen/ops/empty.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include "optimizers/cuda/launch.hpp"
#include "optimizers/devices/accelerator.hpp"

namespace parasol {
namespace {

/// Some operators are compiled at run time, by a library that seeks its other half by name alone.
/// In PyTorch's wheels both lie beside CUDA's runtime, where the loader does not look.
void preload_runtime_compiler() {
  Dl_info runtime{};
  if (dladdr(dlsym(RTLD_DEFAULT, "cudaGetLastError"), &runtime) == 0) return;
  std::error_code ignored;
  const auto folder = std::filesystem::path(runtime.dli_fname).parent_path();
  for (const auto& file : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = file.path().filename();
    if (name.starts_with("libnvrtc-builtins.so.") || name.starts_with("libnvrtc.so.")) {
      dlopen(file.path().c_str(), RTLD_LAZY | RTLD_GLOBAL);
    }
  }
}

class CudaAccelerator final : public Accelerator {
 public:
  CudaAccelerator() { preload_runtime_compiler(); }

  int cuda_version() const override { return CUDART_VERSION / 1000; }
  c10::DeviceType type() const override { return c10::kCUDA; }

  void launch(const kernels::GpuPass& pass, std::int64_t count, c10::Device gpu,
              kernels::Terms* block_sums) const override {
    const c10::cuda::CUDAGuard on_gpu(gpu);
    const cudaError_t status = kernels::launch_kernel(
        pass, count, block_sums, c10::cuda::getCurrentCUDAStream(gpu.index()).stream());
    TORCH_CHECK(status == cudaSuccess, "a CUDA kernel did not start: ", cudaGetErrorString(status));
  }

  Tensor pinned_like(const Tensor& like, c10::Device gpu) const override {
    const c10::cuda::CUDAGuard on_gpu(gpu);
    return at::empty(like.sizes(), at::TensorOptions(like.scalar_type()).pinned_memory(true));
  }

  GpuMemory memory(c10::Device gpu) const override {
    const c10::cuda::CUDAGuard on_gpu(gpu);
    std::size_t free = 0;
    std::size_t total = 0;
    // On a full GPU even this may fail, and no free memory is then the right answer.
    if (cudaMemGetInfo(&free, &total) != cudaSuccess) static_cast<void>(cudaGetLastError());
    const auto held =
        c10::cuda::CUDACachingAllocator::getDeviceStats(gpu.index()).reserved_bytes[0];
    return {.free = static_cast<double>(free),
            .held = static_cast<double>(held.current),
            .peak = static_cast<double>(held.peak)};
  }

  void reset_peak(c10::Device gpu) const override {
    c10::cuda::CUDACachingAllocator::resetPeakStats(gpu.index());
  }
};

}  // namespace
}  // namespace parasol

extern "C" const parasol::Accelerator* parasol_accelerator() {
  static const parasol::CudaAccelerator accelerator;
  return &accelerator;
}
