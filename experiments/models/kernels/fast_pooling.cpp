// libtorch's backward pass follows the layout of the gradient that it is given, and after a
// flatten() it copies the whole image twice.

#include "experiments/models/kernels/fast_pooling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <mutex>

#include <ATen/EmptyTensor.h>
#include <ATen/ops/max_pool2d_with_indices_backward_ops.h>
#include <ATen/ops/max_pool2d_with_indices_ops.h>

#include "experiments/models/kernels/operator_hooks.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;
/// Channels that are taken at once.
constexpr std::int64_t group = 8;

/// Windows without padding or dilation, over images of one size.
struct Pooling {
  std::int64_t images, channels, height, width;
  std::int64_t window_height, window_width, down, across;

  std::int64_t rows() const { return (height - window_height) / down + 1; }
  std::int64_t columns() const { return (width - window_width) / across + 1; }
  std::array<std::int64_t, 4> output_sizes() const { return {images, channels, rows(), columns()}; }

  /// For each group of channels in one image's output: its offset, its first channel, and its
  /// window's first pixel.
  template <class Visit>
  void for_each_output(Visit visit) const {
    kernels::detail::with_widest_vectors([&, own = *this] {
      std::int64_t offset = 0;
      for (std::int64_t row = 0, rows = own.rows(), columns = own.columns(); row < rows; ++row) {
        for (std::int64_t column = 0; column < columns; ++column) {
          for (std::int64_t channel = 0; channel < own.channels;
               channel += group, offset += group) {
            visit(own, offset, channel, row * own.down * own.width + column * own.across);
          }
        }
      }
    });
  }

  template <class Visit>
  void for_each_pixel(std::int64_t corner, Visit visit) const {
    for (std::int64_t i = 0; i < window_height; ++i) {
      for (std::int64_t j = 0; j < window_width; ++j) visit(corner + i * width + j);
    }
  }
};

std::optional<Pooling> pooling_of(c10::DispatchKeySet keys, const Tensor& input,
                                  at::IntArrayRef window, at::IntArrayRef stride,
                                  at::IntArrayRef padding, at::IntArrayRef dilation, bool ceil) {
  const auto all = [](at::IntArrayRef numbers, std::int64_t low, std::int64_t high) {
    return !numbers.empty() && numbers.size() <= 2 &&
           std::ranges::all_of(numbers,
                               [=](auto number) { return low <= number && number <= high; });
  };
  if (!is_plain_host_call(keys) || input.dim() != 4 || input.scalar_type() != at::kFloat ||
      input.numel() == 0 || input.size(1) % group != 0 || !input.is_contiguous(channels_last)) {
    return std::nullopt;
  }
  if (stride.empty()) stride = window;
  const std::int64_t side = std::min(input.size(2), input.size(3));
  if (ceil || !all(padding, 0, 0) || !all(dilation, 1, 1) || !all(window, 1, side) ||
      !all(stride, 1, side) || input.size(2) * input.size(3) > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  return Pooling{input.size(0),  input.size(1), input.size(2),  input.size(3),
                 window.front(), window.back(), stride.front(), stride.back()};
}

Tensor blank(at::IntArrayRef sizes, at::ScalarType type) {
  return at::detail::empty_cpu(sizes, type, /*pin_memory=*/false, channels_last);
}

std::tuple<Tensor, Tensor> pool_forward(c10::DispatchKeySet keys, const Tensor& input,
                                        at::IntArrayRef window, at::IntArrayRef stride,
                                        at::IntArrayRef padding, at::IntArrayRef dilation,
                                        bool ceil) {
  const auto pooling = pooling_of(keys, input, window, stride, padding, dilation, ceil);
  if (!pooling) {
    return at::_ops::max_pool2d_with_indices::redispatch(below_hook(keys), input, window, stride,
                                                         padding, dilation, ceil);
  }
  const Tensor output = blank(pooling->output_sizes(), at::kFloat);
  const Tensor indices = blank(pooling->output_sizes(), at::kLong);
  for (std::int64_t image = 0; image < pooling->images; ++image) {
    const float* in = input.const_data_ptr<float>() + image * (input.numel() / pooling->images);
    float* out = output.data_ptr<float>() + image * output.stride(0);
    auto* chosen = indices.data_ptr<std::int64_t>() + image * indices.stride(0);
    pooling->for_each_output([=](const Pooling& own, auto offset, auto channel, auto corner) {
      std::array<float, group> best;
      std::array<int, group> where;
#pragma omp simd
      for (std::size_t i = 0; i < group; ++i) {
        best[i] = -std::numeric_limits<float>::infinity();
        where[i] = static_cast<int>(corner);
      }
      own.for_each_pixel(corner, [&](std::int64_t pixel) {
        const float* values = in + pixel * own.channels + channel;
        __builtin_prefetch(values + 2 * own.down * own.width * own.channels);
#pragma omp simd
        for (std::size_t i = 0; i < group; ++i) {
          // A NaN wins, as in libtorch.
          const bool greater = std::isgreater(values[i], best[i]);
          const bool missing = std::isnan(values[i]);
          const bool wins = greater | missing;
          best[i] = wins ? values[i] : best[i];
          where[i] = wins ? static_cast<int>(pixel) : where[i];
        }
      });
#pragma omp simd
      for (std::size_t i = 0; i < group; ++i) {
        out[offset + i] = best[i];
        chosen[offset + i] = where[i];
      }
    });
  }
  return {output, indices};
}

Tensor pool_backward(c10::DispatchKeySet keys, const Tensor& gradients, const Tensor& input,
                     at::IntArrayRef window, at::IntArrayRef stride, at::IntArrayRef padding,
                     at::IntArrayRef dilation, bool ceil, const Tensor& indices) {
  const auto pooling = pooling_of(keys, input, window, stride, padding, dilation, ceil);
  if (!pooling || !gradients.sizes().equals(pooling->output_sizes()) ||
      indices.sizes() != gradients.sizes() || !indices.is_contiguous(channels_last)) {
    return at::_ops::max_pool2d_with_indices_backward::redispatch(
        below_hook(keys), gradients, input, window, stride, padding, dilation, ceil, indices);
  }
  const Tensor given = gradients.contiguous(channels_last);
  Tensor result = blank(input.sizes(), at::kFloat);
  for (std::int64_t image = 0; image < pooling->images; ++image) {
    const std::int64_t first = image * (given.numel() / pooling->images);
    const float* in = given.const_data_ptr<float>() + first;
    const auto* chosen = indices.const_data_ptr<std::int64_t>() + first;
    float* out = result.data_ptr<float>() + image * result.stride(0);
    std::fill_n(out, result.stride(0), 0.0F);
    pooling->for_each_output([=](const Pooling& own, auto offset, auto channel, auto corner) {
      own.for_each_pixel(corner, [&](std::int64_t pixel) {
        float* sums = out + pixel * own.channels + channel;
#pragma omp simd
        for (std::size_t i = 0; i < group; ++i) {
          const float slope = in[offset + i];
          sums[i] += static_cast<int>(chosen[offset + i]) == static_cast<int>(pixel) ? slope : 0;
        }
      });
    });
  }
  return result;
}

}  // namespace

void install_fast_pooling() {
  static std::once_flag once;
  std::call_once(once, [] {
    hook_library().impl("max_pool2d_with_indices", TORCH_FN(pool_forward));
    hook_library().impl("max_pool2d_with_indices_backward", TORCH_FN(pool_backward));
  });
}

}  // namespace parasol
