#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiments/sweeps/folder.hpp"
#include "experiments/sweeps/manifest.hpp"
#include "experiments/sweeps/planner.hpp"

namespace parasol {

/// If some of the runs that are yet to start are new since the `earlier` manifest, and have a
/// namesake among the `unused` files, a sentence that says why those cannot serve.
std::optional<std::string> explain_outdated(const SweepFolder& folder, const Manifest& earlier,
                                            const std::vector<std::filesystem::path>& unused,
                                            const std::vector<const PlannedRun*>& pending,
                                            Planner& planner);

}  // namespace parasol
