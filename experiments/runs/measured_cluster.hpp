#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "actors/cluster/cluster.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// What cluster.from supplies.
struct MeasuredCluster {
  std::vector<std::vector<StepTime>> traces;
  /// Defaults for settings that the user left open, such as `workers`.
  Settings::Map defaults;
  /// The model or problem that was timed; empty for a CSV.
  std::string task;

  std::string hash() const;
};

/// From a run file, with times scaled to `batch_size`, or from a CSV. Throws InputError.
MeasuredCluster read_measured_cluster(const std::filesystem::path& path, std::int64_t batch_size);

/// A column `seconds` with the time of one step, and optionally `worker`.
MeasuredCluster parse_step_times(const std::string& text, const std::string& source);

}  // namespace parasol
