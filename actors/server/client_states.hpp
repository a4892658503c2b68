#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>

#include "actors/protocol/messages.hpp"
#include "data/files/spill_file.hpp"

namespace parasol {

/// What clients keep between their rounds. One that keeps nothing has no entry.
class ClientStates {
 public:
  /// From now on, what exceeds that many bytes goes to a file beside `neighbour`.
  void limit_memory(double bytes, const std::filesystem::path& neighbour);

  /// With its state, whose tensors must not be changed.
  Client find(int id, std::int64_t round) const;
  void keep(Client client);
  std::vector<Client> all() const;

 private:
  struct Entry {
    Client client;
    /// 0 if it is in the file.
    double resident_bytes = 0;
  };

  std::map<int, Entry> entries_;
  double free_bytes_ = std::numeric_limits<double>::infinity();
  std::optional<SpillFile> file_;
};

}  // namespace parasol
