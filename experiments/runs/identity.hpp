#pragma once

#include <string>

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// Whether a setting says only how a run is carried out, as `threads` does, and not what it finds.
bool is_operational(std::string_view name);

/// Sixteen hexadecimal digits that stand for all that decides a run's result: its settings, and the
/// hashes of its data, model and rule.
std::string identity_of(const Experiment& experiment);

}  // namespace parasol
