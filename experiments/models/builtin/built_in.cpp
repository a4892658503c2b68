#include "experiments/models/builtin/built_in.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include "experiments/models/builtin/layers.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

using layers::composite;
using Sizes = std::vector<std::int64_t>;

constexpr std::int64_t widest_layer = 10'000'000;
constexpr std::int64_t most_layers = 1000;

struct Request {
  Sizes sizes;
  Shape input;
  std::int64_t outputs = 0;
  double dropout = 0;

  /// The expression, under dropout if there is any.
  std::string dropped(const std::string& value) const {
    return dropout == 0 ? value
                        : fmt::format("torch.dropout({}, {}, self.training)", value, dropout);
  }
  /// Grey images may come without their channel axis.
  std::string with_channels() const {
    return fmt::format("x = x.reshape([x.size(0), {}, x.size(-2), x.size(-1)])\n", input[0]);
  }
};

std::int64_t checked_depth(std::int64_t depth) {
  if (depth > most_layers) {
    throw InputError("the model has {} hidden layers: give at most {}", depth, most_layers);
  }
  return depth;
}

ModelSpec mlp(const Request& request) {
  std::vector<ModelSpec> parts;
  std::string body = "x = x.reshape([x.size(0), -1])\n";
  std::int64_t inputs = c10::multiply_integers(request.input);
  for (const std::int64_t width : request.sizes) {
    parts.push_back(layers::glorot_linear(fmt::format("fc{}", parts.size() + 1), inputs, width));
    body += fmt::format(
        "x = {}\n", request.dropped(fmt::format("self.{}.forward(x).relu()", parts.back().name)));
    inputs = width;
  }
  parts.push_back(layers::glorot_linear("head", inputs, request.outputs));
  return composite("Mlp", "", parts, body + "return self.head.forward(x)");
}

ModelSpec cnn(const Request& request) {
  std::vector<ModelSpec> parts;
  std::string body = request.with_channels();
  Shape shape = request.input;
  for (const std::int64_t channels : std::span(request.sizes).first(request.sizes.size() - 1)) {
    parts.push_back(
        layers::convolution(fmt::format("conv{}", parts.size() + 1), shape[0], channels));
    body +=
        fmt::format("x = torch.max_pool2d(self.{}.forward(x), [2, 2]).relu()\n", parts.back().name);
    shape = {channels, shape[1] / 2, shape[2] / 2};
  }
  if (shape[1] == 0 || shape[2] == 0) {
    throw InputError("images of {} cannot be halved {} times: give the cnn fewer sizes",
                     shape_text(request.input), parts.size());
  }
  parts.push_back(layers::linear("fc", c10::multiply_integers(shape), request.sizes.back()));
  parts.push_back(layers::linear("head", request.sizes.back(), request.outputs));
  body += fmt::format("x = self.fc.forward({}).relu()\n", request.dropped("x.flatten(1)"));
  return composite("Cnn", "", parts,
                   body + fmt::format("return self.head.forward({})", request.dropped("x")));
}

/// Appends a part that is called block1, block2 and so on, and returns the line that runs it.
std::string add_block(std::vector<ModelSpec>& parts, std::vector<ModelSpec> inner,
                      const std::string& source) {
  const auto number = 1 + std::ranges::count(parts, "Block", &ModelSpec::kind);
  parts.push_back(composite("Block", fmt::format("block{}", number), std::move(inner), source));
  return fmt::format("x = self.{}.forward(x)\n", parts.back().name);
}

/// He, Zhang, Ren and Sun's network for CIFAR, with their shortcuts that have no weights.
ModelSpec resnet20(const Request& request) {
  const auto convolution = [](const char* name, std::int64_t from, std::int64_t to, int stride) {
    ModelSpec layer = layers::convolution(name, from, to, stride, /*bias=*/false);
    layer.weights.front().draw = ModelSpec::Weight::Draw::normal;
    layer.weights.front().scale = std::sqrt(2 / static_cast<double>(9 * from));
    return layer;
  };
  std::int64_t width = request.sizes[0];
  std::vector parts{convolution("conv", request.input[0], width, 1),
                    layers::batch_norm("bn", width)};
  std::string body = request.with_channels() + "x = self.bn.forward(self.conv.forward(x)).relu()\n";
  for (int block = 0; block < 9; ++block) {
    const int stride = block == 3 || block == 6 ? 2 : 1;
    const std::int64_t wider = width * stride;
    const std::string shortcut =
        stride == 1 ? "x" : fmt::format("torch.pad(x[:, :, ::2, ::2], [0, 0, 0, 0, 0, {}])", width);
    body += add_block(parts,
                      {convolution("conv1", width, wider, stride), layers::batch_norm("bn1", wider),
                       convolution("conv2", wider, wider, 1), layers::batch_norm("bn2", wider)},
                      fmt::format(R"(
        y = self.bn1.forward(self.conv1.forward(x)).relu()
        return (self.bn2.forward(self.conv2.forward(y)) + {}).relu())",
                                  shortcut));
    width = wider;
  }
  parts.push_back(layers::linear("head", width, request.outputs));
  return composite("ResNet20", "", parts, body + "return self.head.forward(x.mean([2, 3]))");
}

/// After Lim, Son, Kim, Nah and Lee: residual blocks without normalising, then a pixel shuffle.
/// Here the shuffle makes the image itself.
ModelSpec edsr(const Request& request) {
  const std::int64_t width = request.sizes[1];
  const std::int64_t colours = request.input[0];
  std::vector parts{layers::convolution("conv", colours, width)};
  std::string body = request.with_channels() + "start = self.conv.forward(x)\nx = start\n";
  for (std::int64_t left = checked_depth(request.sizes[0]); left > 0; --left) {
    body += add_block(
        parts,
        {layers::convolution("conv1", width, width), layers::convolution("conv2", width, width)},
        "return x + self.conv2.forward(self.conv1.forward(x).relu())");
  }
  parts.push_back(layers::convolution("merge", width, width));
  parts.push_back(layers::convolution("head", width, colours * request.outputs * request.outputs));
  return composite("Edsr", "", parts,
                   body + fmt::format(R"(x = self.head.forward(start + self.merge.forward(x))
                                         return torch.pixel_shuffle(x, {}))",
                                      request.outputs));
}

ModelSpec lstm(const Request& request) {
  const std::int64_t hidden = request.sizes[0];
  const std::int64_t embedded = request.sizes[2];
  return composite(
      "Lstm", "",
      {layers::embedding("embedding", request.outputs, embedded),
       layers::lstm("lstm", embedded, hidden, checked_depth(request.sizes[1]), request.dropout),
       layers::linear("head", hidden, request.outputs)},
      fmt::format("return self.head.forward({})",
                  request.dropped("self.lstm.forward(self.embedding.forward(x))")));
}

/// Causal, with learned positions, and layer norm before each branch.
ModelSpec transformer(const Request& request) {
  const std::int64_t width = request.sizes[0];
  const std::int64_t heads = request.sizes[2];
  if (width % heads != 0) {
    throw InputError("{} heads cannot share a width of {}: give a multiple", heads, width);
  }
  std::vector parts{layers::embedding("embedding", request.outputs, width),
                    layers::embedding("position", request.input[0], width)};
  std::string body = fmt::format(
      "x = {}\n", request.dropped("self.embedding.forward(x) + self.position.weight[:x.size(1)]"));
  for (std::int64_t left = checked_depth(request.sizes[1]); left > 0; --left) {
    body += add_block(
        parts,
        {layers::layer_norm("norm1", width), layers::linear("qkv", width, 3 * width),
         layers::linear("out", width, width), layers::layer_norm("norm2", width),
         layers::linear("fc1", width, 4 * width), layers::linear("fc2", 4 * width, width)},
        fmt::format(R"(
        qkv = self.qkv.forward(self.norm1.forward(x))
        q, k, v = qkv.view([x.size(0), x.size(1), 3, {}, -1]).permute([2, 0, 3, 1, 4]).unbind(0)
        y = torch.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        x = x + {}
        y = torch.gelu(self.fc1.forward(self.norm2.forward(x)))
        return x + {})",
                    heads, request.dropped("self.out.forward(y)"),
                    request.dropped("self.fc2.forward(y)")));
  }
  parts.push_back(layers::layer_norm("norm", width));
  parts.push_back(layers::linear("head", width, request.outputs));
  return composite("Transformer", "", parts,
                   body + "return self.head.forward(self.norm.forward(x))");
}

struct Family {
  ModelSpec (*design)(const Request&);
  BuiltIn::Use use;
  Sizes sizes;
  /// Empty if any number of sizes will do.
  std::string_view meaning;
  bool takes_dropout;
};

const std::map<std::string, Family>& families() {
  using enum BuiltIn::Use;
  static const std::map<std::string, Family> all{
      {"mlp", {mlp, features, {128}, "", true}},
      {"cnn", {cnn, images, {16, 32, 128}, "", true}},
      {"resnet20", {resnet20, images, {16}, "CHANNELS", false}},
      {"edsr", {edsr, upscaling, {4, 32}, "BLOCKS,CHANNELS", false}},
      {"lstm", {lstm, tokens, {256, 1, 32}, "HIDDEN,LAYERS,EMBEDDING", true}},
      {"transformer", {transformer, tokens, {64, 2, 4}, "WIDTH,LAYERS,HEADS", true}}};
  return all;
}

std::string family_of(std::string_view name) { return lowercase(name.substr(0, name.find(':'))); }

}  // namespace

bool is_built_in(std::string_view name) { return families().contains(family_of(name)); }

std::vector<std::string> built_in_names() {
  std::vector<std::string> names;
  for (const auto& [name, family] : families()) names.push_back(name);
  return names;
}

BuiltIn::BuiltIn(std::string_view name) : family(family_of(name)) {
  const Family& known = families().at(family);
  if (name.size() == family.size()) {
    sizes = known.sizes;
    return;
  }
  for (const auto& part : split(name.substr(family.size() + 1), ',')) {
    const auto size = parse_integer(part);
    if (!size || *size < 1 || *size > widest_layer) {
      throw InputError("model '{}' has the layer size '{}': give whole numbers from 1 to {}", name,
                       part, widest_layer);
    }
    sizes.push_back(*size);
  }
  checked_depth(std::ssize(sizes));
  if (family == "cnn" && sizes.size() < 2) {
    throw InputError("model '{}' lacks sizes: give cnn:CHANNELS,...,HIDDEN", name);
  }
  if (known.meaning.empty()) return;
  if (sizes.size() > known.sizes.size()) {
    throw InputError("model '{}' has too many sizes: give {}:{}", name, family, known.meaning);
  }
  sizes.insert(sizes.end(), known.sizes.begin() + std::ssize(sizes), known.sizes.end());
}

std::string BuiltIn::full_name() const {
  return fmt::format("{}:{}", family, fmt::join(sizes, ","));
}

BuiltIn::Use BuiltIn::use() const { return families().at(family).use; }

bool BuiltIn::takes_dropout() const {
  return families().at(family).takes_dropout && !sizes.empty();
}

ModelSpec BuiltIn::design(const Shape& input, std::int64_t outputs, double dropout) const {
  return families().at(family).design(
      {.sizes = sizes, .input = input, .outputs = outputs, .dropout = dropout});
}

}  // namespace parasol
