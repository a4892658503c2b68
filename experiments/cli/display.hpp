#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "actors/runtime/stopwatch.hpp"
#include "experiments/runs/runs.hpp"

namespace parasol {

/// Writes "parasol: TEXT" to standard error as one line, whatever characters TEXT holds.
void complain(std::string_view text);

/// Progress on standard error: a bar on a terminal, otherwise a plain line now and then.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const PreparedRun& run);

  void update(const Report& report);
  /// Draws the last state and ends the line.
  void finish(const Outcome& outcome);

 private:
  /// From 0 to 1; empty if only a target ends the run.
  std::optional<double> share_done(const Progress& progress) const;
  std::string figures(const Report& report) const;
  void draw(const Report& report, std::optional<double> share, const std::string& time_text);

  const Training& training_;
  double planned_samples_;
  bool terminal_;
  Stopwatch elapsed_;
  double next_draw_;
  /// Above 0 for a resumed run.
  double share_at_start_ = 0;
};

/// The closing lines, for standard output.
std::string summary(const Experiment& experiment, const Outcome& outcome, const std::string& path);

}  // namespace parasol
