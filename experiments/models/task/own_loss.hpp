#pragma once

#include <cstdint>
#include <optional>

#include "experiments/models/task/task.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Finds by trial which labels a model's own loss ignores, and what it is a mean over.
/// Adds a head for each target whose classes forward() scores, unless its metrics would count what
/// that loss leaves out.
void fit_own_loss(Task& task, const Settings& settings, std::optional<std::int64_t> class_axis);

}  // namespace parasol
