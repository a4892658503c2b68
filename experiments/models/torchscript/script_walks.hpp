#pragma once

// Walks over a TorchScript module. Its headers are slow to compile: include this in few files.

#include <ATen/core/ivalue.h>
#include <torch/csrc/jit/api/module.h>

namespace parasol {

using ScriptObject = c10::intrusive_ptr<c10::ivalue::Object>;

/// A copy of modules and containers, with each tensor passed through `swap`. `done` sees each
/// object with its copy.
template <class Swap, class Done>
c10::IValue rebuilt(const c10::IValue& value, const Swap& swap, const Done& done) {
  using c10::IValue;
  const auto inner = [&](const IValue& part) { return rebuilt(part, swap, done); };
  if (value.isTensor()) return swap(value.toTensor());
  if (value.isObject()) {
    const ScriptObject object = value.toObject();
    const ScriptObject copy = object->copy();
    for (std::size_t slot = 0; slot < object->slots().size(); ++slot) {
      copy->setSlot(slot, inner(object->getSlot(slot)));
    }
    done(object, copy);
    return copy;
  }
  if (value.isList()) {
    c10::impl::GenericList copy(value.toList().elementType());
    for (const IValue& item : value.toListRef()) copy.push_back(inner(item));
    return copy;
  }
  if (value.isTuple()) {
    std::vector<IValue> items;
    for (const IValue& item : value.toTupleRef().elements()) items.push_back(inner(item));
    return c10::ivalue::Tuple::createNamed(std::move(items), value.toTupleRef().type());
  }
  if (!value.isGenericDict()) return value;
  auto copy = value.toGenericDict().copy();
  for (const auto& entry : copy) entry.setValue(inner(entry.value()));
  return copy;
}

/// The same tensors, with code of its own. Its constants are on the GPU, and so is all that a
/// trace puts on the CPU. A script that names the CPU means it.
torch::jit::Module with_code_for(const torch::jit::Module& module, c10::Device gpu);

/// A ReLU after max pooling gives the same values and gradients as one before it, for a fraction of
/// the work. If there is such a pair: the same tensors, with code that has them in that order.
torch::jit::Module with_pooling_first(const torch::jit::Module& module);

/// Whether forward() or loss(), or anything that they call, starts threads.
bool forks(const torch::jit::Module& module);

/// Whether they use an LSTM, a GRU or a plain RNN.
bool is_recurrent(const torch::jit::Module& module);

/// Whether they work as well on tensors however those lie in memory. view() may fail, a
/// write may reach a copy rather than a view, and with the channels last libtorch sums a norm's
/// statistics less exactly.
bool ignores_layout(const torch::jit::Module& module);

/// An operator of theirs, such as dropout, that ignores train and eval modes; or empty.
std::string find_fixed_mode(const torch::jit::Module& module);

}  // namespace parasol
