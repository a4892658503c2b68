#pragma once

#include <array>
#include <string_view>

namespace parasol::encoding {

struct StoredName {
  /// Empty for every type.
  std::string_view type;
  std::string_view field;
  std::string_view stored;
};

/// A field is stored under its own name, unless it stands here. To rename one, add a row.
inline constexpr std::array stored_names{
    StoredName{"", "generation", "life"},
    StoredName{"WorkerRecord", "status", "standing"},
    StoredName{"ServerState", "workers", "roster"},
    StoredName{"Checkpoint", "stop", "ending"},
    StoredName{"Checkpoint", "executor", "clock"},
};

consteval const char* stored_name(std::string_view type, const char* field) {
  for (const StoredName& name : stored_names) {
    if ((name.type.empty() || name.type == type) && name.field == field)
      return name.stored.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
  }
  return field;
}

}  // namespace parasol::encoding
