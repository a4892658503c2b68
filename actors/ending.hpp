#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace parasol {

/// Of two endings, the one later in this list stands.
enum class Status : std::uint8_t { running, interrupted, finished, diverged, failed };

inline std::string name_of(Status status) {
  constexpr std::array names{"running", "interrupted", "finished", "diverged", "failed"};
  return names.at(static_cast<std::size_t>(status));
}

struct Ending {
  Status status = Status::running;
  std::string reason{};
};

}  // namespace parasol
