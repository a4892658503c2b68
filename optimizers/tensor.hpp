#pragma once

#include <functional>
#include <map>
#include <string>

#include <ATen/core/Tensor.h>

namespace parasol {

using at::Tensor;

/// Named tensors. The host saves them, so state kept here survives a checkpoint.
using TensorStore = std::map<std::string, Tensor, std::less<>>;

}  // namespace parasol
