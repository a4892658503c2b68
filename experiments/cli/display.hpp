#pragma once

#include <string>

#include "experiments/runs/runs.hpp"

namespace parasol {

/// The figures on a run's progress line.
std::string describe_progress(const Progress& progress, bool with_samples);

/// The closing lines, for standard output.
std::string summary(const Experiment& experiment, const Outcome& outcome, const std::string& path);

}  // namespace parasol
