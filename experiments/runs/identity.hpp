#pragma once

#include <string>

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// Whether a setting says only how a run is carried out, as `threads` does, and not what it finds.
bool is_operational(std::string_view name);

/// All that decides a run's result: its resolved settings, defaults too, and the hashes of its
/// files and of the code that it uses.
Settings deciding_settings(const Experiment& experiment);

/// Sixteen hexadecimal digits that stand for those.
std::string identity_of(const Experiment& experiment);

}  // namespace parasol
