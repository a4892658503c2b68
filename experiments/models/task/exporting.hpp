#pragma once

#include <string>

#include "experiments/models/task/task.hpp"

namespace parasol {

/// The bytes of a TorchScript file in eval mode. It standardises its inputs and averages an
/// ensemble's members as the run did.
std::string export_model(const Task& task, const ModelState& state);

}  // namespace parasol
