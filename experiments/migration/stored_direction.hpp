#pragma once

#include "data/runfile/run_reader.hpp"

namespace parasol {

/// Of the metric that the run's `target` is compared with.
bool stored_higher_is_better(const RunReader& run);

/// Of the metric that a sweep of format 1 was tuned by, which could only be a built-in one.
bool planned_higher_is_better(std::string_view metric);

}  // namespace parasol
