#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace parasol {

/// Where the parts of a checkpoint lie. The views are into the parsed bytes.
struct CheckpointLayout {
  struct Stored {
    std::int64_t type = 0;
    std::vector<std::int64_t> shape{};
    std::string_view elements{};
  };

  std::string_view state;
  std::vector<Stored> tensors;
};

/// `body` is what lies between the header and the checksum. `element_bytes` gives 0 for an unknown
/// type. Empty unless the counts describe exactly these bytes.
std::optional<CheckpointLayout> parse_checkpoint_layout(std::string_view body,
                                                        std::size_t (*element_bytes)(std::int64_t));

}  // namespace parasol
