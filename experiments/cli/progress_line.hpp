#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "actors/runtime/stopwatch.hpp"

namespace parasol {

/// Writes "parasol: TEXT" to standard error as one line, whatever characters TEXT holds.
void complain(std::string_view text);

/// With control characters spelt out.
std::string one_line(std::string_view text);

/// As 1:05 or 2:01:05.
std::string duration(double seconds);

/// Progress on standard error: a bar on a terminal, otherwise a plain line now and then. A share is
/// from 0 to 1, or empty if the end is unknown. Under PARASOL_PROGRESS, the Python package draws it
/// from lines of "progress", the share and the text, with tabs between.
class ProgressLine {
 public:
  /// `share_at_start` is above 0 for resumed work.
  ProgressLine(double share_at_start, bool quiet);

  /// Draws if it is time to, with the time that is left.
  void update(std::optional<double> share, const std::string& text);
  /// Draws the last state and ends the line.
  void finish(bool complete, std::optional<double> share, const std::string& text);
  /// Makes room for a message.
  void clear() const;

 private:
  void draw(std::optional<double> share, std::string line) const;

  bool for_python_;
  bool silent_;
  bool terminal_;
  Stopwatch elapsed_;
  double next_draw_;
  double share_at_start_;
};

}  // namespace parasol
