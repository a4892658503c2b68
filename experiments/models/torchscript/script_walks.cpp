#include "experiments/models/torchscript/script_walks.hpp"

#include <set>
#include <utility>

#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_iterator.h>

#include "optimizers/devices/transfer.hpp"

namespace parasol {
namespace {

namespace jit = torch::jit;
using c10::IValue;

/// The name of the first operator that `matches` in forward() and loss(), and all that they call;
/// or empty.
template <class Matches>
std::string find_operator(const jit::Module& module, Matches matches, bool fold_constants = false) {
  for (const char* name : {"forward", "loss"}) {
    const auto method = module.find_method(name);
    if (!method) continue;
    auto graph = method->graph()->copy();
    jit::Inline(*graph);
    if (fold_constants) jit::ConstantPropagationImmutableTypes(graph);
    jit::DepthFirstGraphNodeIterator nodes(graph);
    while (const jit::Node* node = nodes.next()) {
      if (matches(*node)) return node->kind().toUnqualString();
    }
  }
  return "";
}

bool uses_any(const jit::Module& module, const std::set<std::string_view>& operators) {
  const auto is_listed = [&](const jit::Node& node) {
    return operators.contains(node.kind().toUnqualString());
  };
  return !find_operator(module, is_listed).empty();
}

/// Whether nothing else can see a write to this: it is a new tensor, with one reader so far.
bool is_private(const jit::Value& value) {
  static const std::set<std::string_view> makers{"conv2d",
                                                 "conv_transpose2d",
                                                 "_convolution",
                                                 "linear",
                                                 "addmm",
                                                 "matmul",
                                                 "add",
                                                 "sub",
                                                 "mul",
                                                 "div",
                                                 "relu",
                                                 "gelu",
                                                 "silu",
                                                 "tanh",
                                                 "sigmoid",
                                                 "leaky_relu",
                                                 "max_pool2d",
                                                 "avg_pool2d",
                                                 "adaptive_avg_pool2d",
                                                 "cat",
                                                 "layer_norm",
                                                 "clone"};
  const jit::Node& maker = *value.node();
  if (value.uses().size() != 1 || !maker.kind().is_aten()) return false;
  const c10::FunctionSchema* schema = maker.maybeSchema();
  if (schema == nullptr) return false;
  if (!schema->is_mutable()) return makers.contains(maker.kind().toUnqualString());
  const std::string_view name = maker.kind().toUnqualString();
  return name.ends_with('_') && is_private(*maker.input(0));
}

/// reshape(), flatten() and contiguous() give a view under one layout and a copy under another, so
/// the layout decides who else sees such a write.
bool writes_to_shared_tensor(const jit::Node& node) {
  const c10::FunctionSchema* schema = node.maybeSchema();
  if (schema == nullptr) return false;
  if (std::string_view(node.kind().toUnqualString()).starts_with("_foreach")) return true;
  for (std::size_t i = 0; i < std::min(schema->arguments().size(), node.inputs().size()); ++i) {
    const c10::AliasInfo* alias = schema->arguments()[i].alias_info();
    const bool tensor = node.input(i)->type()->kind() == c10::TypeKind::TensorType;
    if (tensor && alias != nullptr && alias->isWrite() && !is_private(*node.input(i))) return true;
  }
  return false;
}

bool has_fixed_mode(const jit::Node& node) {
  const c10::FunctionSchema* schema = node.maybeSchema();
  if (schema == nullptr) return false;
  const auto constant = [&](const char* name) -> std::optional<IValue> {
    const auto place = schema->argumentIndexWithName(name);
    if (!place || std::cmp_greater_equal(*place, node.inputs().size())) return {};
    return jit::toIValue(node.input(static_cast<std::size_t>(*place)));
  };
  const auto rate = constant("p") ? constant("p") : constant("dropout");
  const auto statistics = constant("running_mean");
  const bool idle =
      (rate && rate->isDouble() && rate->toDouble() == 0) || (statistics && statistics->isNone());
  return !idle && (constant("train") || constant("training") || constant("use_input_stats"));
}

/// A trace's node has a whole Python stack for its source, and a script's a part of a function.
bool is_traced(std::shared_ptr<jit::Graph> graph) {
  jit::DepthFirstGraphNodeIterator nodes(graph);
  while (const jit::Node* node = nodes.next()) {
    const auto origin = node->sourceRange().findSourceRangeThatGenerated();
    if (!node->kind().is_aten() || !origin || !origin->source()) continue;
    if (origin->size() > 0 && origin->size() == origin->source()->size()) return true;
  }
  return false;
}

/// Tracing writes the device that the tensors had, and cuDNN's flags of that moment, into the code.
void undo_tracing_on_cpu(jit::Node& node, c10::Device gpu) {
  jit::Graph& graph = *node.owningGraph();
  const jit::WithInsertPoint here(&node);
  if (node.kind() == c10::aten::device && node.inputs().size() == 1) {
    const auto name = jit::toIValue(node.input());
    if (name && name->isString() && name->toStringRef() == "cpu") {
      node.replaceInput(0, graph.insertConstant(gpu.str()));
    }
  } else if (node.kind() == c10::prim::Constant) {
    const auto value = jit::toIValue(node.output());
    if (value && value->isDevice()) node.s_(c10::attr::value, gpu.str());
  } else if (node.kind() == c10::aten::_convolution) {
    // Without its last arguments, it follows the run's flags.
    constexpr std::size_t plain_arguments = 9;
    const auto inputs = node.inputs().slice(0, plain_arguments);
    const std::vector<jit::NamedValue> arguments(inputs.begin(), inputs.end());
    node.output()->replaceAllUsesWith(graph.insert(c10::aten::convolution, arguments));
  } else if (node.kind() == c10::aten::_pack_padded_sequence) {
    // Its lengths were on the CPU on purpose.
    node.replaceInput(1, graph.insert(c10::Symbol::aten("cpu"), {node.input(1)}));
  }
}

void move_constant(jit::Node& node, c10::Device gpu) {
  if (node.kind() != c10::prim::Constant) return;
  const auto value = jit::toIValue(node.output());
  // A number in a tensor works on the host, and some operators want it there.
  if (value && value->isTensor() && value->toTensor().dim() > 0) {
    node.t_(c10::attr::value, moved_to(value->toTensor(), gpu));
    node.output()->setType(c10::TensorType::get());
  }
}

/// Whether it is a ReLU between a new tensor and max pooling, with no other reader on either side.
bool rectifies_for_pooling(const jit::Node& node) {
  if (node.kind() != c10::aten::relu && node.kind() != c10::aten::relu_) return false;
  const jit::Node& maker = *node.input()->node();
  if (node.input()->uses().size() != 1 || node.output()->uses().size() != 1) return false;
  const jit::Node& reader = *node.output()->uses().front().user;
  return (maker.kind() == c10::aten::conv2d || maker.kind() == c10::aten::_convolution ||
          maker.kind() == c10::aten::batch_norm) &&
         reader.kind() == c10::aten::max_pool2d && reader.owningBlock() == node.owningBlock();
}

/// False if there was nothing to swap.
bool pool_first(std::shared_ptr<jit::Graph> graph) {
  jit::Inline(*graph);
  jit::ConstantPropagationImmutableTypes(graph);
  std::vector<jit::Node*> found;
  jit::DepthFirstGraphNodeIterator nodes(graph);
  while (jit::Node* node = nodes.next()) {
    if (rectifies_for_pooling(*node)) found.push_back(node);
  }
  for (jit::Node* relu : found) {
    jit::Node* pool = relu->output()->uses().front().user;
    pool->replaceInput(0, relu->input());
    relu->moveAfter(pool);
    pool->output()->replaceAllUsesWith(relu->output());
    relu->replaceInput(0, pool->output());
  }
  return !found.empty();
}

}  // namespace

jit::Module with_pooling_first(const jit::Module& module) {
  // A ReLU must not leave or enter a block such as no_grad().
  if (!uses_any(module, {"max_pool2d"}) || uses_any(module, {"Enter", "set_grad_enabled"})) {
    return module;
  }
  const jit::Module copy = module.clone(/*inplace=*/true);
  bool swapped = false;
  for (const char* name : {"forward", "loss"}) {
    if (const auto method = copy.find_method(name))
      swapped = pool_first(method->graph()) || swapped;
  }
  return swapped ? copy : module;
}

jit::Module with_code_for(const jit::Module& module, c10::Device gpu) {
  jit::Module copy = module.clone(/*inplace=*/true);
  for (const jit::Module& part : copy.modules()) {
    for (const jit::Method& method : part.get_methods()) {
      auto graph = method.graph();
      jit::DepthFirstGraphNodeIterator nodes(graph);
      const bool traced = is_traced(graph);
      while (jit::Node* node = nodes.next()) {
        move_constant(*node, gpu);
        if (traced) undo_tracing_on_cpu(*node, gpu);
      }
      if (traced) jit::EliminateDeadCode(graph);
    }
  }
  return copy;
}

bool forks(const jit::Module& module) { return uses_any(module, {"fork"}); }

bool is_recurrent(const jit::Module& module) {
  return uses_any(module, {"lstm", "gru", "rnn_tanh", "rnn_relu"});
}

bool ignores_layout(const jit::Module& module) {
  const bool writes =
      !find_operator(module, writes_to_shared_tensor, /*fold_constants=*/true).empty();
  return !writes && !uses_any(module, {"view",
                                       "_unsafe_view",
                                       "_reshape_alias",
                                       "as_strided_scatter",
                                       "storage_offset",
                                       "native_batch_norm",
                                       "native_group_norm",
                                       "view_as",
                                       "view_as_complex",
                                       "as_strided",
                                       "as_strided_",
                                       "as_strided_copy",
                                       "stride",
                                       "is_contiguous",
                                       "resize_",
                                       "resize_as_",
                                       "set_",
                                       "CallMethod",
                                       "CallFunction",
                                       "batch_norm",
                                       "instance_norm",
                                       "group_norm"});
}

std::string find_fixed_mode(const jit::Module& module) {
  return find_operator(module, has_fixed_mode);
}

}  // namespace parasol
