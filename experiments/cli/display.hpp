#pragma once

#include <string>

#include "experiments/cli/progress_line.hpp"
#include "experiments/runs/runs.hpp"

namespace parasol {

/// One run's progress line.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const PreparedRun& run);

  void update(const Report& report);
  /// Draws the last state and ends the line.
  void finish(const Outcome& outcome);

 private:
  std::string figures(const Progress& progress, bool with_samples) const;

  const Training& training_;
  ProgressLine line_;
};

/// The closing lines, for standard output.
std::string summary(const Experiment& experiment, const Outcome& outcome, const std::string& path);

}  // namespace parasol
