#pragma once

#include "experiments/models/task/task.hpp"
#include "experiments/models/torchscript/model_file.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Fits the model that the settings name to prepared data, and tries it. `file` is null for a
/// built-in, which is refused if its weights alone would take `most_bytes`. Throws InputError.
Task build_task(const Settings& settings, Dataset data, const ModelFile* file, double most_bytes);

}  // namespace parasol
