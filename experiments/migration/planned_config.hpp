#pragma once

#include "data/runfile/run_reader.hpp"
#include "experiments/config/declarations.hpp"

namespace parasol {

/// As stored_config(), for a run that a sweep planned when run files had this format. `other` is
/// any run of that sweep.
Given planned_config(Given config, int format, const RunReader& other);

}  // namespace parasol
