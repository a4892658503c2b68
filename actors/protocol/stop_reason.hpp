#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <string>

namespace parasol {

/// Of two stops, the one later in this list stands.
enum class Status : std::uint8_t { running, interrupted, finished, diverged, failed };

inline std::string name_of(Status status) {
  constexpr std::array names{"running", "interrupted", "finished", "diverged", "failed"};
  return names.at(static_cast<std::size_t>(status));
}

struct StopReason {
  Status status = Status::running;
  std::string reason{};
  /// The signal that interrupted the run, on whichever node, or 0.
  int signal = 0;
  /// A failure that left a state to carry on from.
  bool resumable = false;
  /// What was thrown in this process, if that is why the run failed. It keeps its type.
  std::exception_ptr exception{};
};

inline StopReason interrupted_by(int signal) {
  return {.status = Status::interrupted,
          .reason = "signal " + std::to_string(signal),
          .signal = signal};
}

}  // namespace parasol
