#pragma once

#include <optional>
#include <set>
#include <string>

#include <torch/csrc/jit/api/module.h>

namespace parasol {

/// Tensors by their identity. Their module keeps them alive.
using TensorSet = std::set<const c10::TensorImpl*>;

/// If the data may choose a path through a method: the module's tensors that reach its result on
/// every path. When in doubt, a tensor is left out.
std::optional<TensorSet> tensors_on_every_path(const torch::jit::Module& module,
                                               const std::string& method);

}  // namespace parasol
