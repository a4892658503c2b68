#pragma once

// State that starts at zero, in a host's store. It is the rule's own, so change it in place.

#include <span>
#include <string>

#include <ATen/ops/zeros.h>

#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

inline Tensor& state(TensorStore& store, const std::string& name, const Tensor& like) {
  Tensor& tensor = store[name];
  if (!tensor.defined()) tensor = kernels::blank_like(like).zero_();
  return tensor;
}

inline std::span<double> numbers(TensorStore& store, const std::string& name, int count) {
  Tensor& tensor = store[name];
  if (!tensor.defined()) tensor = at::zeros({count}, at::kDouble);
  return {tensor.data_ptr<double>(), static_cast<std::size_t>(count)};
}

inline double& number(TensorStore& store, const std::string& name) {
  return numbers(store, name, 1)[0];
}

inline std::string numbered(const std::string& name, std::int64_t index) {
  return name + '-' + std::to_string(index);
}

/// The name of one worker's share of the server's state.
inline std::string of_worker(const std::string& name, int worker) { return numbered(name, worker); }

}  // namespace parasol
