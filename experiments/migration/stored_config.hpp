#pragma once

#include "data/runfile/run_reader.hpp"
#include "experiments/config/declarations.hpp"

namespace parasol {

/// The settings that mean today what the run's `config` meant when it was written. All code reads a
/// run's settings through this, so nothing else knows of older formats. `moved` may say
/// where its data are now.
RawConfig stored_config(const RunReader& run, const RawConfig& moved = {});

/// The same for a run that a sweep planned when run files had this format. `other` is any run of
/// that sweep.
RawConfig planned_config(RawConfig config, int format, const RunReader& other);

}  // namespace parasol
