#include "actors/protocol/to_device.hpp"

#include <map>

#include "optimizers/devices/transfer.hpp"

namespace parasol {

void for_each_tensor(TensorStore& store, const TensorVisitor& visit) {
  for (auto& [name, tensor] : store) visit(tensor);
}

void for_each_tensor(Payload& payload, const TensorVisitor& visit) {
  visit(payload.tensor);
  for_each_tensor(payload.more_tensors, visit);
}

TensorVisitor mover_to(c10::Device device) {
  return [device,
          moved = std::map<const void*, std::pair<Tensor, Tensor>>()](Tensor& tensor) mutable {
    if (!tensor.defined() || tensor.device() == device) return;
    const auto [place, is_new] = moved.try_emplace(tensor.unsafeGetTensorImpl(), tensor, tensor);
    if (is_new) to_device(place->second.second, device);
    tensor = place->second.second;
  };
}

void to_device(Payload& payload, c10::Device device) {
  for_each_tensor(payload, [&](Tensor& tensor) { to_device(tensor, device); });
}

}  // namespace parasol
