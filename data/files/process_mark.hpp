#pragma once

#include <istream>
#include <string>

namespace parasol {

/// A process, as it names itself in a lock or a claim.
struct ProcessMark {
  int process = 0;
  std::string host;

  static ProcessMark own();
  /// Process 0 if the text is no mark.
  static ProcessMark read(std::istream& text);

  std::string text() const;
  /// We can only look for the process, and only on this host.
  bool may_be_alive() const;
};

}  // namespace parasol
