#include "optimizers/devices/transfer.hpp"

#include "optimizers/devices/accelerator.hpp"

namespace parasol {

Tensor moved_to(const Tensor& tensor, c10::Device device) {
  if (!tensor.defined() || tensor.device() == device) return tensor;
  if (device.is_cpu()) return accelerator().pinned_like(tensor, tensor.device()).copy_(tensor);
  const Tensor source =
      tensor.is_cpu() ? accelerator().pinned_like(tensor, device).copy_(tensor) : tensor;
  // Between GPUs libtorch copies directly if it can, and orders both streams by events.
  return source.to(device, source.scalar_type(), /*non_blocking=*/true);
}

void to_device(Tensor& tensor, c10::Device device) {
  if (!tensor.defined() || tensor.device() == device) return;
  if (!tensor.is_cpu() || tensor.scalar_type() == at::kFloat) tensor = moved_to(tensor, device);
}

}  // namespace parasol
