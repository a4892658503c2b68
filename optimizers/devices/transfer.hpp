#pragma once

// Copies between the host and GPUs, in the order of the calling thread's streams.

#include "optimizers/tensor.hpp"

namespace parasol {

/// The tensor itself if it is there already, or is undefined. A copy to a GPU does not wait.
Tensor moved_to(const Tensor& tensor, c10::Device device);

inline Tensor on_host(const Tensor& tensor) { return moved_to(tensor, c10::kCPU); }

/// For a rule's tensor that came from a checkpoint, the wire or another device. Float32 is the
/// weights' type, and goes where they are. Other types on the host are counts and tables, and stay.
void to_device(Tensor& tensor, c10::Device device);

}  // namespace parasol
