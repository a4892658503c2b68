#include "experiments/models/builtin/layers.hpp"

#include <cmath>

#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <fmt/ranges.h>

#include "optimizers/settings/spelling.hpp"

namespace parasol::layers {
namespace {

using Weight = ModelSpec::Weight;

Weight uniform(std::string name, Shape shape, std::int64_t fan_in) {
  return {.name = std::move(name),
          .shape = std::move(shape),
          .draw = Weight::Draw::uniform,
          .scale = 1 / std::sqrt(static_cast<double>(fan_in))};
}

std::vector<Weight> scale_and_shift(std::int64_t width) {
  return {{.name = "weight", .shape = {width}, .scale = 1}, {.name = "bias", .shape = {width}}};
}

ModelSpec leaf(std::string kind, std::string name, std::vector<Weight> weights,
               const std::string& body) {
  ModelSpec layer = composite(std::move(kind), std::move(name), {}, body);
  layer.weights = std::move(weights);
  return layer;
}

}  // namespace

ModelSpec composite(std::string kind, std::string name, std::vector<ModelSpec> parts,
                    const std::string& body) {
  return {.kind = std::move(kind),
          .name = std::move(name),
          .parts = std::move(parts),
          .source = fmt::format("def forward(self, x):\n  {}\n",
                                fmt::join(split(trimmed(body), '\n'), "\n  "))};
}

ModelSpec linear(std::string name, std::int64_t inputs, std::int64_t outputs) {
  return leaf("Linear", std::move(name),
              {uniform("weight", {outputs, inputs}, inputs), uniform("bias", {outputs}, inputs)},
              "return torch.linear(x, self.weight, self.bias)");
}

ModelSpec glorot_linear(std::string name, std::int64_t inputs, std::int64_t outputs) {
  ModelSpec layer = linear(std::move(name), inputs, outputs);
  layer.weights.front().scale = std::sqrt(6 / static_cast<double>(inputs + outputs));
  layer.weights.back() = {.name = "bias", .shape = {outputs}};
  return layer;
}

ModelSpec convolution(std::string name, std::int64_t inputs, std::int64_t outputs, int stride,
                      bool bias) {
  std::vector weights{uniform("weight", {outputs, inputs, 3, 3}, 9 * inputs)};
  if (bias) weights.push_back(uniform("bias", {outputs}, 9 * inputs));
  return leaf("Conv2d", std::move(name), weights,
              fmt::format("return torch.conv2d(x, self.weight, {0}, [{1}, {1}], [1, 1])",
                          bias ? "self.bias" : "None", stride));
}

ModelSpec batch_norm(std::string name, std::int64_t channels) {
  ModelSpec layer = leaf("BatchNorm2d", std::move(name), scale_and_shift(channels), R"(
      self.num_batches_tracked.add_(int(self.training))
      mean, variance = self.running_mean, self.running_var
      weight, bias = self.weight, self.bias
      return torch.batch_norm(x, weight, bias, mean, variance, self.training, 0.1, 1e-5, True))");
  layer.buffers = {{.name = "running_mean", .tensor = at::zeros({channels})},
                   {.name = "running_var", .tensor = at::ones({channels})},
                   {.name = "num_batches_tracked", .tensor = at::zeros({}, at::kLong)}};
  return layer;
}

ModelSpec layer_norm(std::string name, std::int64_t width) {
  return leaf("LayerNorm", std::move(name), scale_and_shift(width),
              fmt::format("return torch.layer_norm(x, [{}], self.weight, self.bias)", width));
}

ModelSpec embedding(std::string name, std::int64_t count, std::int64_t width) {
  return leaf(
      "Embedding", std::move(name),
      {{.name = "weight", .shape = {count, width}, .draw = Weight::Draw::normal, .scale = 1}},
      "return torch.embedding(self.weight, x)");
}

ModelSpec lstm(std::string name, std::int64_t inputs, std::int64_t hidden, std::int64_t depth,
               double dropout) {
  std::vector<Weight> weights;
  std::vector<std::string> listed;
  for (std::int64_t layer = 0; layer < depth; ++layer) {
    const auto add = [&](const char* stem, Shape shape) {
      weights.push_back(uniform(fmt::format("{}_l{}", stem, layer), std::move(shape), hidden));
      listed.push_back("self." + weights.back().name);
    };
    add("weight_ih", {4 * hidden, layer == 0 ? inputs : hidden});
    add("weight_hh", {4 * hidden, hidden});
    add("bias_ih", {4 * hidden});
    add("bias_hh", {4 * hidden});
  }
  return leaf("LSTM", std::move(name), weights,
              fmt::format(R"(
      zero = x.new_zeros([{0}, x.size(0), {1}])
      return torch.lstm(x, [zero, zero], [{2}], True, {0}, {3:#}, self.training, False, True)[0])",
                          depth, hidden, fmt::join(listed, ", "), dropout));
}

}  // namespace parasol::layers
