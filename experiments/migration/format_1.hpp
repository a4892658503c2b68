#pragma once

// Format 1 was written under other defaults. Each of these spells out, as settings, what a run of
// that format did without being asked.

#include "data/runfile/run_reader.hpp"
#include "experiments/config/declarations.hpp"

namespace parasol::format_1 {

void migrate_training(RawConfig& config);
void migrate_data(const RunReader& run, RawConfig& config);
void migrate_model(const RunReader& run, RawConfig& config);

}  // namespace parasol::format_1
