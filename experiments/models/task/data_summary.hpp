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

// Trained weights fit new data only if those are prepared as the old were. These take what fits
// from a summary, which may be empty.
std::vector<TableColumn> columns_in_summary(const std::string& summary);
/// Numbers the classes as then, if none is new.
void adopt_classes(Dataset& data, const std::string& summary);
void adopt_statistics(Task& task, const std::string& summary);

/// As build_task(), on a few made-up examples that fit the summary. Throws InputError.
Task task_from_summary(const std::string& summary, Settings settings, const ModelFile* file,
                       double most_bytes);

}  // namespace parasol
