#pragma once

#include "experiments/models/task/task.hpp"
#include "experiments/models/torchscript/model_file.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// For a switch whose default depends on the data, and that is stored only where it matters.
inline bool is_on(const Settings& settings, std::string_view name) {
  return settings.has(name) && settings.flag(name);
}

/// Fits the model that the settings name to prepared data, and tries it. `file` is null for a
/// built-in, which is refused if its weights alone would take `most_bytes`. Throws InputError.
Task build_task(const Settings& settings, Dataset data, const ModelFile* file, double most_bytes);

}  // namespace parasol
