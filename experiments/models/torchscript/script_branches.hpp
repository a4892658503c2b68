#pragma once

#include <optional>
#include <string>
#include <vector>

#include <torch/csrc/jit/api/module.h>

namespace parasol {

/// If the data may choose a path through a method: the module's tensors that reach its result on
/// every path. When in doubt, a tensor is left out.
std::optional<std::vector<at::Tensor>> tensors_on_every_path(const torch::jit::Module& module,
                                                             const std::string& method);

}  // namespace parasol
