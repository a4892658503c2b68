#pragma once

// Brings state to its device, after a checkpoint or the network has left it on the host.

#include <functional>

#include "optimizers/rule.hpp"

namespace parasol {

using TensorVisitor = std::function<void(Tensor&)>;

void for_each_tensor(TensorStore& store, const TensorVisitor& visit);
void for_each_tensor(Payload& payload, const TensorVisitor& visit);

/// Tensors that were one stay one: that saves memory, and the server tells versions apart by it.
TensorVisitor mover_to(c10::Device device);

void to_device(Payload& payload, c10::Device device);

}  // namespace parasol
