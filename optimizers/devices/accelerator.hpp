#pragma once

// All that only a GPU can do, beside libtorch's own operators, streams and events. A module
// implements it, so that the program itself needs neither CUDA nor a driver.

#include <cstdint>

#include "optimizers/passes/gpu_pass.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// In bytes.
struct GpuMemory {
  double free = 0;
  /// What libtorch holds there for this process: now, and at most.
  double held = 0;
  double peak = 0;
};

class Accelerator {
 public:
  virtual ~Accelerator() = default;

  virtual c10::DeviceType type() const = 0;
  /// The major version that the driver must support.
  virtual int cuda_version() const = 0;
  /// Queues the pass on the current stream. One that sums leaves a total for each of
  /// blocks_for(count) in `block_sums`, which lies on the GPU.
  virtual void launch(const kernels::GpuPass& pass, std::int64_t count, c10::Device gpu,
                      kernels::Terms* block_sums) const = 0;
  /// Host memory that the GPU can copy to and from by itself. It is not used again before such a
  /// copy is over.
  virtual Tensor pinned_like(const Tensor& like, c10::Device gpu) const = 0;
  virtual GpuMemory memory(c10::Device gpu) const = 0;
  virtual void reset_peak(c10::Device gpu) const = 0;
};

/// Loads the module, without starting CUDA: the process may still fork. Call it before libtorch
/// computes anything, since that notes for good whether CUDA is there. Throws InputError.
void load_accelerator();

/// The one that was loaded.
const Accelerator& accelerator();

}  // namespace parasol

/// What the module exports.
extern "C" const parasol::Accelerator* parasol_accelerator();
