#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include <ATen/core/Tensor.h>

namespace parasol {

using at::Tensor;

/// Named tensors. The host saves them, so state kept here survives a checkpoint.
using TensorStore = std::map<std::string, Tensor, std::less<>>;

inline std::int64_t bytes_in(const TensorStore& store) {
  std::size_t total = 0;
  for (const auto& [name, tensor] : store) total += tensor.nbytes();
  return static_cast<std::int64_t>(total);
}

}  // namespace parasol
