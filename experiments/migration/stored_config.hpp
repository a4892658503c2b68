#pragma once

#include "data/runfile/run_reader.hpp"
#include "experiments/config/declarations.hpp"

namespace parasol {

/// The settings that mean today what the run's `config` meant when it was written. All code reads a
/// run's settings through this, so nothing else knows of older formats. `moved` may say
/// where its data are now.
Given stored_config(const RunReader& run, const Given& moved = {});

}  // namespace parasol
