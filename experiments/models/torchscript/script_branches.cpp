#include "experiments/models/torchscript/script_branches.hpp"

#include <map>
#include <set>

#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_iterator.h>

namespace parasol {
namespace {

namespace jit = torch::jit;

/// Whether it turns a tensor's values into a number or a shape, on which a branch may depend.
bool reads_values(const jit::Node& node) {
  static const std::set<std::string_view> readers{
      "Bool",     "Int",          "Float",    "IntImplicit", "FloatImplicit", "ScalarImplicit",
      "item",     "tolist",       "equal",    "allclose",    "is_nonzero",    "nonzero",
      "argwhere", "index",        "_unique2", "unique_dim",  "masked_select", "unique_consecutive",
      "bincount", "nonzero_numpy"};
  const std::string_view name = node.kind().toUnqualString();
  if (node.inputs().empty() || node.input(0)->type()->kind() != c10::TypeKind::TensorType ||
      node.input(0)->node()->kind() == c10::prim::NumToTensor) {
    return false;
  }
  return readers.contains(name) || (name == "where" && node.inputs().size() == 1);
}

void add(TensorSet& to, const TensorSet& more) { to.insert(more.begin(), more.end()); }

TensorSet common(TensorSet first, const TensorSet& second) {
  std::erase_if(first, [&](const auto* tensor) { return !second.contains(tensor); });
  return first;
}

/// For each value of a graph in train mode, the module's tensors that it always depends on.
class Dependence {
 public:
  Dependence(const jit::Value* self, const jit::Module& module) {
    attributes_[self] = module._ivalue();
  }

  const TensorSet& of(const jit::Value* value) { return sure_[value]; }

  /// Returns what the block always writes into other tensors.
  TensorSet follow(const jit::Block& block) {
    TensorSet written;
    for (const jit::Node* node : block.nodes()) {
      if (node->kind() == c10::prim::GetAttr) {
        read_attribute(*node);
      } else if (node->kind() == c10::prim::If) {
        add(written, follow_branches(*node));
      } else if (node->kind() == c10::prim::Loop) {
        add(written, follow_loop(*node));
      } else {
        add(written, follow_operator(*node));
      }
    }
    return written;
  }

 private:
  void read_attribute(const jit::Node& node) {
    const auto owner = attributes_.find(node.input());
    if (owner == attributes_.end() || !owner->second.isObject()) return;
    const c10::IValue value = owner->second.toObjectRef().getAttr(node.s(c10::attr::name));
    attributes_[node.output()] = value;
    for (const c10::IValue& part : value.isList() ? value.toListRef().vec() : std::vector{value}) {
      if (part.isTensor()) sure_[node.output()].insert(part.toTensor().unsafeGetTensorImpl());
    }
  }

  TensorSet follow_branches(const jit::Node& node) {
    const jit::Block& yes = *node.blocks()[0];
    const jit::Block& no = *node.blocks()[1];
    const TensorSet written = follow(yes);
    const TensorSet written_otherwise = follow(no);
    const jit::Node& test = *node.input()->node();
    const bool training =
        test.kind() == c10::prim::GetAttr && test.s(c10::attr::name) == "training";
    // A branch that raises, or returns early, leaves its other values uninitialised.
    const auto unset = [](const jit::Value* value) {
      return value->node()->kind() == c10::prim::Uninitialized;
    };
    for (std::size_t i = 0; i < node.outputs().size(); ++i) {
      const jit::Value* first = yes.outputs()[i];
      const jit::Value* second = no.outputs()[i];
      sure_[node.output(i)] = unset(first)                ? of(second)
                              : training || unset(second) ? of(first)
                                                          : common(of(first), of(second));
    }
    return training ? written : common(written, written_otherwise);
  }

  /// Its inputs are the most trips, a condition and the carried values.
  TensorSet follow_loop(const jit::Node& node) {
    const jit::Block& body = *node.blocks()[0];
    for (std::size_t i = 0; i < node.outputs().size(); ++i) {
      sure_[body.inputs()[i + 1]] = of(node.input(i + 2));
    }
    const TensorSet written = follow(body);
    const bool runs = jit::toIValue(node.input(0)) && jit::toIValue(node.input(1));
    for (std::size_t i = 0; i < node.outputs().size(); ++i) {
      const TensorSet& after = of(body.outputs()[i + 1]);
      sure_[node.output(i)] = runs ? after : common(after, of(node.input(i + 2)));
    }
    return runs ? written : TensorSet();
  }

  TensorSet follow_operator(const jit::Node& node) {
    const std::string_view name = node.kind().toUnqualString();
    // No gradient passes these, or they choose among their inputs.
    if (reads_values(node) && name != "index" && name != "masked_select") return {};
    if (name == "detach" || name == "size" || name == "__getitem__" || name.ends_with("_like")) {
      return {};
    }
    TensorSet all;
    TensorSet written;
    for (const jit::Value* input : node.inputs()) {
      add(all, of(input));
      if (input != node.inputs().front()) add(written, of(input));
    }
    for (const jit::Value* output : node.outputs()) sure_[output] = all;
    return name.ends_with('_') && !name.ends_with("__") ? written : TensorSet();
  }

  std::map<const jit::Value*, c10::IValue> attributes_;
  std::map<const jit::Value*, TensorSet> sure_;
};

}  // namespace

std::optional<TensorSet> tensors_on_every_path(const jit::Module& module,
                                               const std::string& method) {
  auto graph = module.get_method(method).graph()->copy();
  jit::Inline(*graph);
  jit::ConstantPropagationImmutableTypes(graph);
  bool reads = false;
  jit::DepthFirstGraphNodeIterator nodes(graph);
  while (const jit::Node* node = nodes.next()) reads = reads || reads_values(*node);
  if (!reads) return std::nullopt;

  Dependence dependence(graph->inputs().front(), module);
  TensorSet sure = dependence.follow(*graph->block());
  for (const jit::Value* output : graph->outputs()) add(sure, dependence.of(output));
  return sure;
}

}  // namespace parasol
