// The passes in libtorch's operators, for GPUs and for bfloat16. The rest goes to HostMlp.

#include "experiments/models/kernels/mlp.hpp"

#include <ATen/ops/_log_softmax_backward_data.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/threshold_backward.h>

#include "experiments/models/kernels/clipped_loss.hpp"
#include "experiments/models/kernels/host_mlp.hpp"

namespace parasol {
namespace {

struct Forward {
  /// In the type of the products: each layer's matrix, and its input.
  std::vector<Tensor> matrices;
  std::vector<Tensor> inputs;
  Tensor logits;
};

Forward forward(const std::vector<Mlp::Layer>& layers, const Tensor& weights, const Tensor& inputs,
                at::ScalarType type) {
  const Tensor cast = weights.to(type);
  Forward kept;
  Tensor values = inputs.reshape({inputs.size(0), -1}).to(type);
  for (const Mlp::Layer& layer : layers) {
    kept.inputs.push_back(values);
    values =
        at::addmm(layer.bias(cast), values, kept.matrices.emplace_back(layer.matrix(cast)).t());
    if (&layer != &layers.back()) values.relu_();
  }
  kept.logits = values.to(at::kFloat);
  return kept;
}

void backward(const std::vector<Mlp::Layer>& layers, const Forward& kept, Tensor gradients,
              const Tensor& gradient) {
  for (std::size_t index = layers.size(); index-- > 0;) {
    Tensor matrix_gradient = layers[index].matrix(gradient);
    Tensor bias_gradient = layers[index].bias(gradient);
    const Tensor& inputs = kept.inputs[index];
    at::sum_out(bias_gradient, gradients, {0}, /*keepdim=*/false, at::kFloat);
    gradients = gradients.to(inputs.scalar_type());
    if (inputs.scalar_type() == at::kFloat) {
      at::mm_out(matrix_gradient, gradients.t(), inputs);
    } else {
      matrix_gradient.copy_(at::mm(gradients.t(), inputs));
    }
    if (index > 0)
      gradients = at::threshold_backward(at::mm(gradients, kept.matrices[index]), inputs, 0);
  }
}

}  // namespace

Tensor Mlp::Layer::matrix(const Tensor& flat) const {
  return flat.as_strided({outputs, inputs}, {inputs, 1}, flat.storage_offset() + offset);
}

Tensor Mlp::Layer::bias(const Tensor& flat) const {
  return flat.as_strided({outputs}, {1}, flat.storage_offset() + bias_offset());
}

Mlp::Mlp(const std::vector<std::int64_t>& widths, bool clipped) : clipped_(clipped) {
  std::int64_t offset = 0;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    layers_.push_back({.inputs = widths[i - 1], .outputs = widths[i], .offset = offset});
    offset += (widths[i - 1] + 1) * widths[i];
  }
}

Tensor Mlp::logits(const Tensor& weights, const Tensor& inputs) const {
  if (weights.is_cpu()) return HostMlp(layers_, weights, inputs).logits();
  return forward(layers_, weights, inputs, at::kFloat).logits;
}

Score Mlp::pass(const Tensor& weights, const Tensor& inputs, const Tensor& labels, Tensor* gradient,
                Precision precision) const {
  if (weights.is_cpu() && precision == Precision::float32) {
    HostMlp host(layers_, weights, inputs);
    const Score score = host.score(labels, clipped_);
    if (gradient != nullptr) host.backward(*gradient);
    return score;
  }
  const Forward kept =
      forward(layers_, weights, inputs, precision == Precision::bf16 ? at::kBFloat16 : at::kFloat);
  const Tensor column = labels.reshape({-1, 1});
  const Tensor logarithms = kept.logits.log_softmax(1);
  const Tensor right = kept.logits.argmax(1, /*keepdim=*/true).eq(column);
  const Tensor whole = logarithms.gather(1, column).neg_();
  const Tensor losses = clipped_ ? whole.clamp(least_clipped_loss, most_clipped_loss) : whole;
  const Tensor both =
      at::stack({losses, right.to(at::kFloat)}).mean({1, 2}, /*keepdim=*/false, at::kDouble);
  if (gradient != nullptr) {
    const double share = 1 / static_cast<double>(labels.numel());
    const Tensor seeds = logarithms.new_zeros(logarithms.sizes()).scatter_(1, column, -share);
    if (clipped_) seeds.mul_(losses.eq(whole));
    backward(layers_, kept, at::_log_softmax_backward_data(seeds, logarithms, 1, at::kFloat),
             *gradient);
  }
  return Score::of(both);
}

Score Mlp::pass(const Tensor& weights, const Tensor& inputs, const Tensor& labels,
                kernels::Consumer& consumer) const {
  HostMlp host(layers_, weights, inputs);
  const Score score = host.score(labels, clipped_);
  host.backward(consumer);
  return score;
}

}  // namespace parasol
