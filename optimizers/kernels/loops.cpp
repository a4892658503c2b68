#include "optimizers/kernels/loops.hpp"

#include <fmt/format.h>

namespace parasol::kernels {

void detail::refuse_elements(const Tensor& tensor, const Tensor& like, at::ScalarType type) {
  if (!tensor.defined() || !tensor.is_contiguous())
    throw std::invalid_argument("expected a contiguous tensor with one element per weight");
  if (tensor.numel() != like.numel()) {
    throw std::invalid_argument(
        fmt::format("expected a tensor with one element per weight, {} in all, not {}",
                    like.numel(), tensor.numel()));
  }
  if (tensor.device() != like.device()) {
    throw std::invalid_argument(
        "a tensor is not on the weights' device: make new ones like them, with at::zeros_like");
  }
  throw std::invalid_argument(fmt::format("expected a tensor of the weights' type, {}, not {}",
                                          c10::getDtypeNames(type).first,
                                          c10::getDtypeNames(tensor.scalar_type()).first));
}

}  // namespace parasol::kernels
