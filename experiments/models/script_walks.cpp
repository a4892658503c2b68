#include "experiments/models/script_walks.hpp"

#include <set>
#include <utility>

#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_iterator.h>

#include "optimizers/devices/transfer.hpp"

namespace parasol {
namespace {

namespace jit = torch::jit;
using c10::IValue;

/// Visits the operators of forward() and loss(), and of all that they call.
template <class Visit>
void for_each_node(const jit::Module& module, Visit visit) {
  for (const char* name : {"forward", "loss"}) {
    const auto method = module.find_method(name);
    if (!method) continue;
    auto graph = method->graph()->copy();
    jit::Inline(*graph);
    jit::DepthFirstGraphNodeIterator nodes(graph);
    while (const jit::Node* node = nodes.next()) visit(*node);
  }
}

bool uses_any(const jit::Module& module, const std::set<std::string_view>& operators) {
  bool found = false;
  for_each_node(module, [&](const jit::Node& node) {
    found = found || operators.contains(node.kind().toUnqualString());
  });
  return found;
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
  return !idle && (constant("train") || constant("training"));
}

void move_constant(jit::Node& node, c10::Device card) {
  if (node.kind() == c10::aten::device && node.inputs().size() == 1) {
    const auto name = jit::toIValue(node.input());
    if (!name || !name->isString() || name->toStringRef() != "cpu") return;
    const jit::WithInsertPoint here(&node);
    node.replaceInput(0, node.owningGraph()->insertConstant(card.str()));
  }
  if (node.kind() != c10::prim::Constant) return;
  const auto value = jit::toIValue(node.output());
  if (value && value->isDevice()) node.s_(c10::attr::value, card.str());
  // A number in a tensor works on the host, and some operators want it there.
  if (value && value->isTensor() && value->toTensor().dim() > 0) {
    node.t_(c10::attr::value, moved_to(value->toTensor(), card));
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
  if (!uses_any(module, {"max_pool2d"})) return module;
  const jit::Module copy = module.clone(/*inplace=*/true);
  bool swapped = false;
  for (const char* name : {"forward", "loss"}) {
    if (const auto method = copy.find_method(name))
      swapped = pool_first(method->graph()) || swapped;
  }
  return swapped ? copy : module;
}

jit::Module with_code_for(const jit::Module& module, c10::Device card) {
  jit::Module copy = module.clone(/*inplace=*/true);
  for (const jit::Module& part : copy.modules()) {
    for (const jit::Method& method : part.get_methods()) {
      auto graph = method.graph();
      jit::DepthFirstGraphNodeIterator nodes(graph);
      while (jit::Node* node = nodes.next()) move_constant(*node, card);
    }
  }
  return copy;
}

bool forks(const jit::Module& module) { return uses_any(module, {"fork"}); }

bool is_recurrent(const jit::Module& module) {
  return uses_any(module, {"lstm", "gru", "rnn_tanh", "rnn_relu"});
}

bool ignores_layout(const jit::Module& module) {
  return !uses_any(
      module, {"view", "view_as", "view_as_complex", "as_strided", "as_strided_", "as_strided_copy",
               "stride", "is_contiguous", "resize_", "resize_as_", "set_", "CallMethod",
               "CallFunction", "batch_norm", "instance_norm", "group_norm"});
}

std::string find_fixed_mode(const jit::Module& module) {
  std::string found;
  for_each_node(module, [&](const jit::Node& node) {
    if (found.empty() && has_fixed_mode(node)) found = node.kind().toUnqualString();
  });
  return found;
}

}  // namespace parasol
