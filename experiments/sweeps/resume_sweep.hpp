#pragma once

#include "experiments/sweeps/run_sweep.hpp"

namespace parasol {

/// Does the cut and pending runs of a sweep that an earlier version began, as that version meant
/// them. Repeating the sweep would do all again under today's defaults. Throws InputError.
SweepState resume_sweep(SweepOptions options, const SweepObserver& observer = {});

}  // namespace parasol
