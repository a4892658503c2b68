#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiments/sweeps/planner.hpp"

namespace parasol {

/// If runs with the same `max-commits` get unequal samples from it, a sentence that names two.
std::optional<std::string> unequal_samples(const std::vector<const PlannedRun*>& runs);

}  // namespace parasol
