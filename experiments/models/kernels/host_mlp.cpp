#include "experiments/models/kernels/host_mlp.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/EmptyTensor.h>

#include "experiments/models/kernels/clipped_loss.hpp"
#include "optimizers/kernels/loops.hpp"
#include "optimizers/kernels/offset_consumer.hpp"
#include "optimizers/kernels/sparse_products.hpp"

namespace parasol {
namespace {

using kernels::Matrix;

Tensor product(const Matrix& left, const Matrix& right) {
  Tensor result = at::detail::empty_cpu({left.rows, right.columns}, at::kFloat);
  kernels::multiply_by_sparse(left, right, result.data_ptr<float>());
  return result;
}

Matrix as_matrix(const Tensor& rows) {
  return {.data = rows.const_data_ptr<float>(), .rows = rows.size(0), .columns = rows.size(1)};
}

void add_bias(const Tensor& units, const float* bias, bool rectify) {
  const std::int64_t examples = units.size(1);
  const float floor = rectify ? 0 : -std::numeric_limits<float>::infinity();
  auto* const first = units.data_ptr<float>();
  // One choice of vectors for all rows, which a small batch makes short.
  kernels::detail::with_widest_vectors([=, count = units.size(0)] {
    for (std::int64_t unit = 0; unit < count; ++unit) {
      float* const row = first + unit * examples;
      const float own = bias[unit];
#pragma omp simd
      for (std::int64_t i = 0; i < examples; ++i) {
        // Written so that a NaN survives.
        const float value = row[i] + own;
        row[i] = value < floor ? floor : value;
      }
    }
  });
}

void mask_inactive(const Tensor& gradients, const Tensor& activations) {
  auto* slope = gradients.data_ptr<float>();
  const auto* active = activations.const_data_ptr<float>();
  kernels::for_each_index(gradients.numel(), [=](std::int64_t i) {
    const float value = slope[i];
    slope[i] = active[i] == 0 ? 0 : value;
  });
}

std::vector<float> row_sums(const Matrix& matrix) {
  std::vector<float> sums(static_cast<std::size_t>(matrix.rows));
  const float* row = matrix.data;
  for (float& sum : sums) {
    sum = static_cast<float>(
        kernels::sum_over_indices(matrix.columns, [=](std::int64_t i) { return row[i]; }));
    row += matrix.columns;
  }
  return sums;
}

}  // namespace

HostMlp::HostMlp(const std::vector<Mlp::Layer>& layers, const Tensor& weights, const Tensor& inputs)
    : layers_(layers),
      weights_(kernels::elements<float>(weights, weights)),
      inputs_(inputs.contiguous()),
      examples_(inputs.size(0)) {
  if (weights.numel() != layers.back().bias_offset() + layers.back().outputs ||
      inputs.numel() != examples_ * layers.front().inputs) {
    throw std::invalid_argument("the weights or the inputs do not have the model's size");
  }
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    outputs_.push_back(product(matrix_of(layer), inputs_of(layer)));
    add_bias(outputs_.back(), weights_ + layers[layer].bias_offset(), layer + 1 < layers.size());
  }
}

Matrix HostMlp::matrix_of(std::size_t layer) const {
  const auto& [inputs, outputs, offset] = layers_[layer];
  return {.data = weights_ + offset, .rows = outputs, .columns = inputs};
}

Matrix HostMlp::inputs_of(std::size_t layer) const {
  if (layer > 0) return as_matrix(outputs_[layer - 1]);
  return kernels::transposed({.data = inputs_.const_data_ptr<float>(),
                              .rows = examples_,
                              .columns = layers_.front().inputs});
}

Score HostMlp::score(const Tensor& labels, bool clipped) {
  const auto count = static_cast<double>(examples_);
  const auto* label = labels.const_data_ptr<std::int64_t>();
  auto* logits = outputs_.back().data_ptr<float>();
  std::vector<float> values(static_cast<std::size_t>(layers_.back().outputs));
  double loss = 0;
  double correct = 0;
  for (std::int64_t example = 0; example < examples_; ++example) {
    const auto place = [&](const float& value) -> float& {
      return logits[(&value - values.data()) * examples_ + example];
    };
    for (float& value : values) value = place(value);
    const float& truth = values.at(static_cast<std::size_t>(label[example]));
    const float& best = *std::ranges::max_element(values);
    correct += &best == &truth ? 1 : 0;
    const float top = best;
    const double margin = top - truth;
    double total = 0;
    for (float& value : values) total += value = std::exp(value - top);
    const double whole = margin + std::log(total);
    const double own = clipped ? std::clamp(whole, least_clipped_loss, most_clipped_loss) : whole;
    loss += own;
    const double scale = clipped && own != whole ? 0 : 1 / (total * count);
    for (const float& value : values) place(value) = static_cast<float>(value * scale);
    place(truth) = static_cast<float>((truth - total) * scale);
  }
  return {.loss = loss / count, .accuracy = correct / count};
}

template <class Visit>
void HostMlp::for_each_gradient(Visit visit) const {
  Tensor gradients = outputs_.back();
  for (std::size_t layer = layers_.size(); layer-- > 0;) {
    const Matrix own = as_matrix(gradients);
    Tensor below;
    if (layer > 0) {
      below = product(kernels::transposed(matrix_of(layer)), own);
      mask_inactive(below, outputs_[layer - 1]);
    }
    visit(layers_[layer], own, kernels::transposed(inputs_of(layer)), row_sums(own));
    gradients = std::move(below);
  }
}

void HostMlp::backward(const Tensor& gradient) const {
  auto* out = gradient.data_ptr<float>();
  for_each_gradient([&](const Mlp::Layer& layer, const Matrix& gradients, const Matrix& inputs,
                        const std::vector<float>& of_bias) {
    kernels::multiply_sparse(gradients, inputs, out + layer.offset);
    std::ranges::copy(of_bias, out + layer.bias_offset());
  });
}

void HostMlp::backward(kernels::Consumer& consumer) const {
  for_each_gradient([&](const Mlp::Layer& layer, const Matrix& gradients, const Matrix& inputs,
                        const std::vector<float>& of_bias) {
    kernels::OffsetConsumer of_matrix(consumer, layer.offset);
    kernels::multiply_sparse(gradients, inputs, of_matrix);
    consumer.take(layer.bias_offset(), of_bias.data(), layer.outputs);
  });
}

}  // namespace parasol
