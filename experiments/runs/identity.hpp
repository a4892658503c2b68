#pragma once

#include <string>

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// All that decides a run's result: its resolved settings, defaults too, and the hashes of its
/// files and of the code that it uses.
Settings deciding_settings(const Experiment& experiment);

/// Sixteen hexadecimal digits that stand for those.
std::string identity_of(const Experiment& experiment);

}  // namespace parasol
