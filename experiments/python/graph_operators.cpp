// Operators that a compiled graph calls instead of libtorch's. python/parasol/host/compiling/
// kernels.py puts them there.

#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/max_pool2d_with_indices.h>
#include <ATen/ops/max_pool2d_with_indices_backward.h>
#include <torch/library.h>

#include "experiments/models/kernels/fast_products.hpp"

namespace parasol::python {
namespace {

/// With one channel both layouts are the same, and only the strides tell libtorch which to go on
/// in.
Tensor with_channels_last(const Tensor& images) {
  const Tensor dense = images.contiguous(at::MemoryFormat::ChannelsLast);
  return dense.as_strided(dense.sizes(), c10::get_channels_last_strides_2d(dense.sizes()));
}

// For images of one channel, whose strides the compiler does not keep.
Tensor convolution(const Tensor& input, const Tensor& filters, const std::optional<Tensor>& bias,
                   at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation) {
  return with_channels_last(at::convolution(with_channels_last(input), with_channels_last(filters),
                                            bias, stride, padding, dilation, /*transposed=*/false,
                                            {0, 0}, /*groups=*/1));
}

/// Gives the gradients of the filters and of the bias.
std::tuple<Tensor, Tensor> convolution_backward(const Tensor& gradient, const Tensor& input,
                                                const Tensor& filters, at::IntArrayRef stride,
                                                at::IntArrayRef padding, at::IntArrayRef dilation) {
  const auto [none, of_filters, of_bias] = at::convolution_backward(
      with_channels_last(gradient), with_channels_last(input), with_channels_last(filters),
      filters.sizes().slice(0, 1), stride, padding, dilation, /*transposed=*/false, {0, 0},
      /*groups=*/1, {false, true, true});
  return {with_channels_last(of_filters), of_bias};
}

// These two reach install_fast_pooling()'s kernels, which take half the time of the compiler's.
std::tuple<Tensor, Tensor> max_pool(const Tensor& input, at::IntArrayRef window,
                                    at::IntArrayRef stride) {
  return at::max_pool2d_with_indices(with_channels_last(input), window, stride);
}

Tensor max_pool_backward(const Tensor& gradient, const Tensor& input, at::IntArrayRef window,
                         at::IntArrayRef stride, const Tensor& indices) {
  return at::max_pool2d_with_indices_backward(gradient, with_channels_last(input), window, stride,
                                              {0, 0}, {1, 1},
                                              /*ceil_mode=*/false, with_channels_last(indices));
}

Tensor product(const Tensor& left, const Tensor& right, const std::optional<Tensor>& bias) {
  Tensor result = at::empty({left.size(0), right.size(1)}, left.options());
  if (result.is_meta()) return result;
  const Tensor start = bias ? bias->contiguous() : Tensor();
  kernels::multiply(matrix_in(left), matrix_in(right), result.data_ptr<float>(),
                    bias ? start.const_data_ptr<float>() : nullptr);
  return result;
}

}  // namespace

// NOLINTNEXTLINE: the macro's own code.
TORCH_LIBRARY(parasol, library) {
  const auto add = [&](const char* name, const char* signature, auto* function) {
    library.def(torch::schema((std::string(name) + signature).c_str()), {at::Tag::flexible_layout});
    library.impl(name, torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, function));
  };
  add("convolution",
      "(Tensor input, Tensor filters, Tensor? bias, int[] stride, int[] padding, "
      "int[] dilation) -> Tensor",
      convolution);
  add("convolution_backward",
      "(Tensor gradient, Tensor input, Tensor filters, int[] stride, int[] padding, "
      "int[] dilation) -> (Tensor, Tensor)",
      convolution_backward);
  add("max_pool", "(Tensor input, int[] window, int[] stride) -> (Tensor, Tensor)", max_pool);
  add("max_pool_backward",
      "(Tensor gradient, Tensor input, int[] window, int[] stride, Tensor indices) -> Tensor",
      max_pool_backward);
  add("product", "(Tensor left, Tensor right, Tensor? bias) -> Tensor", product);
}

}  // namespace parasol::python
