#include "experiments/models/mlp.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ops/addmm.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/zeros.h>

#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"
#include "optimizers/random.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::int64_t widest_layer = 10'000'000;
constexpr std::size_t most_layers = 1000;
constexpr std::int64_t evaluation_batch = 1000;

/// Scores the logits, and turns them into the mean loss's gradient with respect to themselves.
Score cross_entropy(Tensor& logits, const Split& split, std::span<const std::int64_t> rows) {
  const std::int64_t classes = logits.size(1);
  const auto count = static_cast<double>(rows.size());
  const auto* labels = split.labels.const_data_ptr<std::int64_t>();
  auto* row_logits = logits.data_ptr<float>();
  double loss = 0;
  double correct = 0;
  for (const std::int64_t row : rows) {
    const std::span values(row_logits, static_cast<std::size_t>(classes));
    float& truth = row_logits[labels[row]];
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

std::vector<std::int64_t> parse_mlp(std::string_view name) {
  constexpr std::string_view prefix = "mlp:";
  if (!lowercase(name).starts_with(prefix)) {
    throw InputError("unknown model '{}': give mlp: and the hidden sizes, such as mlp:200,100",
                     name);
  }
  std::vector<std::int64_t> hidden;
  for (const auto& part : split(name.substr(prefix.size()), ',')) {
    const auto size = parse_integer(part);
    if (!size || *size < 1 || *size > widest_layer) {
      throw InputError("model '{}' has the layer size '{}': give whole numbers from 1 to {}", name,
                       part, widest_layer);
    }
    hidden.push_back(*size);
  }
  if (hidden.size() > most_layers) {
    throw InputError("the model has {} hidden layers: give at most {}", hidden.size(), most_layers);
  }
  return hidden;
}

Tensor Mlp::Layer::matrix(const Tensor& flat) const {
  return flat.as_strided({outputs, inputs}, {inputs, 1}, flat.storage_offset() + offset);
}

Tensor Mlp::Layer::bias(const Tensor& flat) const {
  return flat.as_strided({outputs}, {1}, flat.storage_offset() + offset + outputs * inputs);
}

Mlp::Mlp(const std::vector<std::int64_t>& hidden, std::shared_ptr<const Dataset> data,
         std::int64_t seed, bool evaluate_training_set)
    : data_(std::move(data)), seed_(seed), evaluate_training_set_(evaluate_training_set) {
  auto widths = hidden;
  widths.push_back(data_->classes);
  std::int64_t inputs = data_->train.features();
  for (const std::int64_t outputs : widths) {
    layers_.push_back({.inputs = inputs, .outputs = outputs, .offset = info_.parameters});
    info_.parameters += (inputs + 1) * outputs;
    info_.shapes.insert(info_.shapes.end(), {{outputs, inputs}, {outputs}});
    inputs = outputs;
  }
  info_.examples = data_->train.size();
  info_.metrics = {{.name = "test_loss", .description = "Mean cross-entropy on the test set"},
                   {.name = "test_accuracy", .description = "Accuracy on the test set, 0 to 1"}};
  info_.target_metric = 1;
  info_.higher_is_better = true;
  if (data_->validation.labels.defined()) {
    info_.metrics.push_back(
        {.name = "val_loss", .description = "Mean cross-entropy on the validation set"});
    info_.metrics.push_back(
        {.name = "val_accuracy", .description = "Accuracy on the validation set, 0 to 1"});
  }
  if (evaluate_training_set) {
    info_.metrics.push_back(
        {.name = "train_loss", .description = "Mean cross-entropy on the training set"});
    info_.metrics.push_back(
        {.name = "grad_norm", .description = "Euclidean norm of that loss's gradient"});
  }
}

Tensor Mlp::initial_weights() const {
  Tensor weights = at::zeros({info_.parameters}, at::kFloat);
  const RandomStream random(seed_, 0, Purpose::initial_weights);
  auto* values = weights.data_ptr<float>();
  for (const Layer& layer : layers_) {
    // Glorot and Bengio (2010), uniform.
    const double limit = std::sqrt(6 / static_cast<double>(layer.inputs + layer.outputs));
    for (auto i = layer.offset; i < layer.offset + layer.inputs * layer.outputs; ++i) {
      values[i] = static_cast<float>(limit * (2 * random.uniform(i) - 1));
    }
  }
  return weights;
}

std::vector<Tensor> Mlp::forward(const Tensor& weights, Tensor inputs) const {
  std::vector<Tensor> activations{std::move(inputs)};
  for (const Layer& layer : layers_) {
    activations.push_back(
        at::addmm(layer.bias(weights), activations.back(), layer.matrix(weights).t()));
    if (&layer != &layers_.back()) activations.back().relu_();
  }
  return activations;
}

Score Mlp::pass(const Tensor& weights, const Split& split, std::span<const std::int64_t> rows,
                Tensor* gradient) const {
  const auto activations = forward(weights, split.gather_inputs(rows));
  Tensor slopes = activations.back();
  const Score score = cross_entropy(slopes, split, rows);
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

Score Mlp::gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const {
  return pass(weights, data_->train, batch.examples, &gradient);
}

Score Mlp::pass_over_all(const Tensor& weights, const Split& split, Tensor* gradient) const {
  Tensor part = gradient != nullptr ? kernels::blank_like(weights) : Tensor();
  const auto size = static_cast<double>(split.size());
  double loss = 0;
  double correct = 0;
  for (std::int64_t first = 0; first < split.size(); first += evaluation_batch) {
    std::vector<std::int64_t> rows(
        static_cast<std::size_t>(std::min(evaluation_batch, split.size() - first)));
    std::iota(rows.begin(), rows.end(), first);
    const auto count = static_cast<double>(rows.size());
    const Score score = pass(weights, split, rows, gradient != nullptr ? &part : nullptr);
    loss += score.loss * count;
    correct += std::round(score.accuracy * count);
    if (gradient != nullptr) kernels::add_scaled(*gradient, part, count / size);
  }
  return {.loss = loss / size, .accuracy = correct / size};
}

std::vector<double> Mlp::evaluate(const Tensor& weights) const {
  const Score test = pass_over_all(weights, data_->test, nullptr);
  std::vector<double> metrics{test.loss, test.accuracy};
  if (data_->validation.labels.defined()) {
    const Score validation = pass_over_all(weights, data_->validation, nullptr);
    metrics.insert(metrics.end(), {validation.loss, validation.accuracy});
  }
  if (evaluate_training_set_) {
    Tensor gradient = kernels::blank_like(weights).zero_();
    const Score train = pass_over_all(weights, data_->train, &gradient);
    metrics.insert(metrics.end(), {train.loss, kernels::norm(gradient)});
  }
  return metrics;
}

}  // namespace parasol
