#pragma once

#include "experiments/sweeps/manifest.hpp"

namespace parasol {

/// Chooses among the ended trials of a manifest alone, for a sweep that cannot be planned again.
/// The runs that waited for that get the winners' settings, and no slot yet.
void choose_from_trials(Manifest& manifest, SweepFolder& folder);

}  // namespace parasol
