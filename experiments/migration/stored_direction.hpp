#pragma once

#include "data/runfile/run_reader.hpp"

namespace parasol {

/// Of the metric that the run's `target` is compared with.
bool stored_higher_is_better(const RunReader& run);

}  // namespace parasol
