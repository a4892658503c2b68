#include "experiments/models/torchscript/network.hpp"

#include <algorithm>
#include <numeric>
#include <sstream>
#include <unordered_map>

#include <ATen/Context.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "experiments/models/kernels/fast_pooling.hpp"
#include "experiments/models/kernels/fast_products.hpp"
#include "experiments/models/kernels/private_random.hpp"
#include "experiments/models/torchscript/script_branches.hpp"
#include "experiments/models/torchscript/script_walks.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/runtime/exceptions.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace jit = torch::jit;
using c10::IValue;
using Object = ScriptObject;

/// Inside a catch block. The interpreter's message is a traceback that ends in the cause.
ModelError current_error() {
  const std::string text = describe_current_exception();
  const std::string_view all = trimmed(text);
  const bool traceback = all.find("Traceback") != std::string_view::npos;
  const auto cause = all.rfind("Error: ");
  const std::string_view rest = traceback ? all.substr(all.rfind('\n', cause) + 1) : all;
  return ModelError(std::string(trimmed(rest.substr(0, rest.find('\n')))));
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.is_same(b) || (a.has_storage() && b.has_storage() && a.numel() > 0 &&
                          a.scalar_type() == b.scalar_type() && a.is_set_to(b));
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (!a.has_storage() || !b.has_storage() || !a.is_alias_of(b)) return false;
  const auto end = [](const Tensor& view) { return view.storage_offset() + view.numel(); };
  return a.storage_offset() < end(b) && b.storage_offset() < end(a);
}

std::vector<ModelOutput> outputs_of(const IValue& value) {
  std::vector<ModelOutput> outputs;
  const auto add = [&](const IValue& part, const std::string& name, std::string selector) {
    outputs.push_back({.name = name,
                       .tensor = part.isTensor() ? part.toTensor() : Tensor(),
                       .selector = std::move(selector)});
  };
  if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) {
      if (!entry.key().isString()) continue;
      const std::string& key = entry.key().toStringRef();
      add(entry.value(), key, fmt::format("[{:?}]", key));
    }
  } else if (value.isTuple() || value.isList()) {
    const auto items =
        value.isList() ? value.toListRef().vec() : value.toTupleRef().elements().vec();
    const auto fields = value.isTuple() ? value.toTupleRef().type()->schema() : nullptr;
    for (std::size_t i = 0; i < items.size(); ++i) {
      add(items[i], fields ? fields->arguments()[i].name() : std::to_string(i),
          fmt::format("[{}]", i));
    }
  } else {
    add(value, "", "");
  }
  return outputs;
}

/// Of numbers and tensors. Anything else passes.
bool have_same_value(const IValue& a, const IValue& b) {
  if (!a.isTensor() || !b.isTensor()) return !(a.isScalar() && b.isScalar()) || a == b;
  const Tensor& left = a.toTensor();
  const Tensor& right = b.toTensor();
  if (!left.defined() || !right.defined()) return left.defined() == right.defined();
  return left.sizes() == right.sizes() && left.scalar_type() == right.scalar_type() &&
         left.allclose(right, 1e-5, 1e-8, /*equal_nan=*/true);
}

jit::Module compiled(const ModelSpec& spec, const std::shared_ptr<jit::CompilationUnit>& unit,
                     const std::vector<jit::Module>& members = {}) {
  jit::Module module("__torch__.parasol." + spec.kind, unit, /*shouldMangle=*/true);
  module.register_attribute("training", c10::BoolType::get(), false);
  for (const ModelSpec::Weight& weight : spec.weights) {
    const Tensor hollow = at::zeros({}).expand(weight.shape).set_requires_grad(true);
    module.register_parameter(weight.name, hollow, /*is_buffer=*/false);
  }
  for (const auto& [name, tensor] : spec.buffers) module.register_buffer(name, tensor);
  for (const ModelSpec& part : spec.parts) {
    module.register_module(part.name, compiled(part, unit));
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    module.register_module(fmt::format("member{}", i), members[i]);
  }
  module.define(spec.source);
  return module;
}

}  // namespace

struct Network::Script {
  /// Where a tensor of the module comes from in a call.
  struct Source {
    bool is_weight = false;
    std::size_t index = 0;
  };

  explicit Script(jit::Module loaded)
      : module(std::move(loaded)), tuned(with_pooling_first(module)) {
    PrivateRandom::install();
    install_fast_products();
    install_fast_pooling();
    collect(module._ivalue(), "");
    channels_last =
        std::ranges::any_of(weights,
                            [](const NamedTensor& weight) { return weight.tensor.dim() == 4; }) &&
        ignores_layout(module);
    // An LSTM, for one, holds its weights a second time in a list.
    const auto note = [&](const Tensor& tensor) {
      if (tensor.defined()) note_source(tensor);
      return tensor;
    };
    rebuilt(module._ivalue(), note, [](const Object&, const Object&) {});
  }

  void collect(const Object& object, const std::string& prefix) {
    const auto type = object->type();
    for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
      const IValue& value = object->getSlot(slot);
      if (!value.isTensor() || !(type->is_parameter(slot) || type->is_buffer(slot))) continue;
      const Tensor& tensor = value.toTensor();
      auto& list = type->is_buffer(slot) ? buffers : tensor.requires_grad() ? weights : frozen;
      if (!tensor.defined() || index_in(list, tensor)) continue;
      list.push_back({.name = prefix + type->getAttributeName(slot), .tensor = tensor});
    }
    for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
      if (!object->getSlot(slot).isModule()) continue;
      collect(object->getSlot(slot).toObject(), prefix + type->getAttributeName(slot) + '.');
    }
  }

  static std::optional<std::size_t> index_in(const std::vector<NamedTensor>& list,
                                             const Tensor& tensor) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (is_same_view(list[i].tensor, tensor)) return i;
    }
    return std::nullopt;
  }

  void note_source(const Tensor& tensor) {
    const auto weight = index_in(weights, tensor);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (i == weight || !overlap(weights[i].tensor, tensor)) continue;
      throw ModelError(fmt::format(
          "{} shares memory with another view of it: tie weights by using one Parameter twice",
          weights[i].name));
    }
    const auto index = weight ? weight : index_in(buffers, tensor);
    if (index) {
      sources[tensor.unsafeGetTensorImpl()] = {.is_weight = weight.has_value(), .index = *index};
    }
    if (!weight) shared.emplace_back(tensor, tensor._version());
  }

  const Source* source_of(const IValue& value) const {
    if (!value.isTensor()) return nullptr;
    const auto found = sources.find(value.toTensor().unsafeGetTensorImpl());
    return found == sources.end() ? nullptr : &found->second;
  }

  /// Copies of all objects are added to `copies`, each with its original.
  IValue bound(const jit::Module& code, const Values& values, bool training,
               std::vector<std::pair<Object, Object>>& copies) const {
    const auto swap = [&](const Tensor& tensor) {
      const Source* source = source_of(tensor);
      if (source == nullptr) return tensor;
      return (source->is_weight ? values.weights : values.buffers).at(source->index);
    };
    // A part that was saved in eval mode, inside a whole in train mode, is meant to stay so.
    const bool saved_training = module.is_training();
    return rebuilt(code._ivalue(), swap, [&](const Object& original, const Object& copy) {
      const auto slot = original->type()->findAttributeSlot("training");
      if (slot && original->getSlot(*slot).isBool()) {
        copy->setSlot(*slot, training && (!saved_training || original->getSlot(*slot).toBool()));
      }
      copies.emplace_back(original, copy);
    });
  }

  /// `self` comes from bound().
  Result call(const IValue& self, const Request& request) const {
    try {
      // An optimised graph gives other bits than the first calls, which are not optimised yet.
      const jit::GraphOptimizerEnabledGuard unoptimised(false);
      PrivateRandom random(request.seed);
      const jit::Kwargs arguments(request.arguments.begin(), request.arguments.end());
      auto outputs = outputs_of(tuned.get_method(request.method).function()({self}, arguments));
      return {.outputs = std::move(outputs), .drew_random_numbers = random.used()};
    } catch (...) {
      throw current_error();
    }
  }

  jit::Module module;
  /// What is run. It is never exported.
  jit::Module tuned;
  /// Whether images may keep their channels side by side, which the CPU's kernels prefer.
  bool channels_last = false;
  std::vector<NamedTensor> weights;
  std::vector<NamedTensor> frozen;
  std::vector<NamedTensor> buffers;
  std::unordered_map<const c10::TensorImpl*, Source> sources;
  /// What all threads may read, with its count of changes.
  std::vector<std::pair<Tensor, std::int64_t>> shared;
};

Network::Network(std::string_view archive) {
  jit::Module module;
  try {
    std::istringstream stream{std::string(archive)};
    module = jit::load(stream, c10::Device(c10::kCPU));
  } catch (...) {
    throw ModelError(fmt::format("it cannot be loaded ({}): write it again with parasol.save_model",
                                 current_error().what()));
  }
  if (forks(module)) {
    throw ModelError("it starts threads with torch.jit.fork: call those parts directly");
  }
  script_ = std::make_unique<Script>(std::move(module));
}

Network::Network(const ModelSpec& spec)
    : script_(std::make_unique<Script>(compiled(spec, std::make_shared<jit::CompilationUnit>()))) {}

Network::Network(std::unique_ptr<const Script> script) : script_(std::move(script)) {}

Network::~Network() = default;

const std::vector<NamedTensor>& Network::weights() const { return script_->weights; }
const std::vector<NamedTensor>& Network::frozen() const { return script_->frozen; }
const std::vector<NamedTensor>& Network::buffers() const { return script_->buffers; }

bool Network::has_method(const std::string& name) const {
  return script_->module.find_method(name).has_value();
}

std::vector<Network::Argument> Network::arguments(const std::string& method) const {
  std::vector<Argument> found;
  const auto& declared = script_->module.get_method(method).function().getSchema().arguments();
  for (const c10::Argument& argument : std::span(declared).subspan(1)) {
    const bool required = !argument.default_value();
    if (required || c10::TensorType::get()->isSubtypeOf(*argument.type())) {
      found.push_back({.name = argument.name(), .required = required});
    }
  }
  return found;
}

std::string Network::operator_with_fixed_mode() const {
  // parasol.save_model traces once for each mode, and chooses between the two.
  return script_->module.hasattr("traced_in_eval_mode") ? "" : find_fixed_mode(script_->module);
}

std::vector<std::size_t> Network::weights_behind_branches(const std::string& method) const {
  const auto sure = tensors_on_every_path(script_->module, method);
  if (!sure) return {};
  std::vector<std::size_t> places(weights().size());
  std::iota(places.begin(), places.end(), 0);
  for (const auto& [tensor, source] : script_->sources) {
    if (source.is_weight && sure->contains(tensor)) std::erase(places, source.index);
  }
  return places;
}

std::string Network::evolving_attribute(const Values& first, const Values& second,
                                        const Request& request) const {
  std::vector<std::pair<Object, Object>> earlier;
  std::vector<std::pair<Object, Object>> later;
  const IValue first_self = script_->bound(script_->tuned, first, request.training, earlier);
  const IValue second_self = script_->bound(script_->tuned, second, request.training, later);
  Request copy = request;
  for (auto& [name, tensor] : copy.arguments) tensor = tensor.clone();
  script_->call(first_self, copy);
  std::vector<std::pair<std::size_t, std::size_t>> carried;
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    const auto& [original, used] = earlier[i];
    for (std::size_t slot = 0; slot < used->slots().size(); ++slot) {
      const IValue& value = used->getSlot(slot);
      const bool plain = value.isScalar() || value.isTensor();
      if (!plain || script_->source_of(original->getSlot(slot)) != nullptr) continue;
      later[i].second->setSlot(slot, value);
      carried.emplace_back(i, slot);
    }
  }
  script_->call(second_self, request);
  for (const auto& [i, slot] : carried) {
    if (have_same_value(earlier[i].second->getSlot(slot), later[i].second->getSlot(slot))) continue;
    return earlier[i].first->type()->getAttributeName(slot);
  }
  return "";
}

void Network::prepare_for(c10::Device gpu) const {
  // cuDNN's recurrent layers share one state of dropout between all threads, have no gradient in
  // eval mode, and turn bfloat16 into float16.
  if (is_recurrent(script_->module)) at::globalContext().setUserEnabledCuDNN(false);
  if (on_gpus_.contains(gpu.index())) return;
  std::unordered_map<const c10::TensorImpl*, Tensor> moved;
  const auto move = [&](const Tensor& tensor) {
    const auto* source = script_->source_of(tensor);
    // Each call brings its own weights.
    if (!tensor.defined() || (source != nullptr && source->is_weight)) return tensor;
    const Tensor& original = source != nullptr ? script_->buffers[source->index].tensor : tensor;
    Tensor& copy = moved[original.unsafeGetTensorImpl()];
    if (!copy.defined()) copy = moved_to(original.detach(), gpu);
    return copy;
  };
  const IValue root = rebuilt(with_code_for(script_->module, gpu)._ivalue(), move,
                              [](const Object&, const Object&) {});
  on_gpus_[gpu.index()].reset(new Network(std::make_unique<Script>(root.toObject())));
}

const Network& Network::on(c10::Device device) const {
  return device.is_cpu() ? *this : *on_gpus_.at(device.index());
}

Network::Result Network::run(Values values, const Request& request) const {
  for (Tensor& weight : values.weights) {
    if (!script_->channels_last || weight.dim() != 4 || !weight.is_cpu()) continue;
    // A convolution's output takes the layout of its weights.
    weight = weight.to(weight.options(), /*non_blocking=*/false, /*copy=*/true,
                       at::MemoryFormat::ChannelsLast);
  }
  std::vector<std::pair<Object, Object>> copies;
  const IValue self = script_->bound(script_->tuned, values, request.training, copies);
  std::vector<std::vector<IValue>> before;
  before.reserve(copies.size());
  for (const auto& [original, copy] : copies) before.push_back(copy->slots());
  std::vector<std::int64_t> versions;
  versions.reserve(values.weights.size());
  for (const Tensor& weight : values.weights) versions.push_back(weight._version());

  Result result = script_->call(self, request);
  result.buffers = values.buffers;

  for (std::size_t i = 0; i < versions.size(); ++i) {
    if (values.weights[i]._version() == versions[i]) continue;
    throw ModelError(
        fmt::format("it changes {} in place: change a copy", script_->weights[i].name));
  }
  for (const auto& [tensor, version] : script_->shared) {
    if (tensor._version() == version) continue;
    throw ModelError(fmt::format(
        "it changes a tensor of shape {} that all workers share: make that a buffer, which every "
        "training step changes",
        shape_text(tensor.sizes())));
  }
  for (std::size_t i = 0; i < copies.size(); ++i) {
    const auto& [original, copy] = copies[i];
    for (std::size_t slot = 0; slot < before[i].size(); ++slot) {
      const IValue& now = copy->getSlot(slot);
      if (now.is(before[i][slot])) continue;
      const auto* source = script_->source_of(original->getSlot(slot));
      if (source != nullptr && !source->is_weight && now.isTensor()) {
        result.buffers[source->index] = now.toTensor();
      } else {
        result.lost_attribute = original->type()->getAttributeName(slot);
      }
    }
  }
  return result;
}

std::string Network::archive(const std::vector<Values>& members, const ModelSpec* wrapper,
                             const std::string& notes) const {
  std::vector<jit::Module> modules;
  for (const Values& member : members) {
    std::vector<std::pair<Object, Object>> copies;
    modules.emplace_back(
        script_->bound(script_->module, member, /*training=*/false, copies).toObject());
  }
  const auto unit = script_->module._ivalue()->compilation_unit();
  std::ostringstream stream;
  (wrapper != nullptr ? compiled(*wrapper, unit, modules) : modules.front())
      .save(stream, {{"parasol.json", notes}});
  return std::move(stream).str();
}

}  // namespace parasol
