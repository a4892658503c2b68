#pragma once

// What a run file keeps of its data, so that its model can be used without them: shapes, ranges,
// classes and statistics, and no example.

#include <string>

#include "experiments/models/task/task.hpp"
#include "experiments/models/torchscript/model_file.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// As JSON.
std::string summarise_data(const Task& task);

/// As build_task(), on a few made-up examples that fit the summary. Throws InputError.
Task task_from_summary(const std::string& summary, Settings settings, const ModelFile* file,
                       double most_bytes);

}  // namespace parasol
