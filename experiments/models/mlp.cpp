#include "experiments/models/mlp.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include <ATen/ops/addmm.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/sum.h>

#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

/// Scores the logits, and turns them into the mean loss's gradient with respect to themselves.
Score cross_entropy(Tensor& logits, const Tensor& labels) {
  const std::int64_t classes = logits.size(1);
  const auto count = static_cast<double>(labels.numel());
  auto* row_logits = logits.data_ptr<float>();
  double loss = 0;
  double correct = 0;
  for (const std::int64_t label :
       std::span(labels.const_data_ptr<std::int64_t>(), static_cast<std::size_t>(labels.numel()))) {
    const std::span values(row_logits, static_cast<std::size_t>(classes));
    float& truth = row_logits[label];
    const float& best = *std::ranges::max_element(values);
    correct += &best == &truth ? 1 : 0;
    const float top = best;
    const double margin = top - truth;
    double total = 0;
    for (float& value : values) total += value = std::exp(value - top);
    loss += margin + std::log(total);
    const double truth_share = truth / total;
    for (float& value : values) value = static_cast<float>(value / total / count);
    truth = static_cast<float>((truth_share - 1) / count);
    row_logits += classes;
  }
  return {.loss = loss / count, .accuracy = correct / count};
}

void mask_inactive(Tensor& slopes, const Tensor& activations) {
  auto* slope = kernels::elements<float>(slopes, activations);
  const auto* active = activations.const_data_ptr<float>();
  kernels::for_each_index(slopes.numel(), [=](std::int64_t i) {
    const float value = slope[i];
    slope[i] = active[i] == 0 ? 0 : value;
  });
}

}  // namespace

Tensor Mlp::Layer::matrix(const Tensor& flat) const {
  return flat.as_strided({outputs, inputs}, {inputs, 1}, flat.storage_offset() + offset);
}

Tensor Mlp::Layer::bias(const Tensor& flat) const {
  return flat.as_strided({outputs}, {1}, flat.storage_offset() + offset + outputs * inputs);
}

Mlp::Mlp(const std::vector<std::int64_t>& widths) {
  std::int64_t offset = 0;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    layers_.push_back({.inputs = widths[i - 1], .outputs = widths[i], .offset = offset});
    offset += (widths[i - 1] + 1) * widths[i];
  }
}

std::vector<Tensor> Mlp::forward(const Tensor& weights, const Tensor& inputs) const {
  std::vector<Tensor> activations{inputs.reshape({inputs.size(0), -1})};
  for (const Layer& layer : layers_) {
    activations.push_back(
        at::addmm(layer.bias(weights), activations.back(), layer.matrix(weights).t()));
    if (&layer != &layers_.back()) activations.back().relu_();
  }
  return activations;
}

Score Mlp::pass(const Tensor& weights, const Tensor& inputs, const Tensor& labels,
                Tensor* gradient) const {
  const auto activations = forward(weights, inputs);
  Tensor slopes = activations.back();
  const Score score = cross_entropy(slopes, labels);
  if (gradient == nullptr) return score;
  for (std::size_t index = layers_.size(); index-- > 0;) {
    const Layer& layer = layers_[index];
    Tensor matrix_gradient = layer.matrix(*gradient);
    Tensor bias_gradient = layer.bias(*gradient);
    at::mm_out(matrix_gradient, slopes.t(), activations[index]);
    at::sum_out(bias_gradient, slopes, {0});
    if (index == 0) break;
    slopes = at::mm(slopes, layer.matrix(weights));
    mask_inactive(slopes, activations[index]);
  }
  return score;
}

}  // namespace parasol
