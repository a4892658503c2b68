#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace parasol {

/// A record is its labels, then three planes of 32 x 32 bytes. The last label counts.
struct CifarLayout {
  static constexpr std::int64_t side = 32;
  static constexpr std::int64_t image_bytes = 3 * side * side;

  std::int64_t label_bytes = 1;
  int classes = 10;

  std::int64_t record_bytes() const { return label_bytes + image_bytes; }
};

inline constexpr CifarLayout cifar10{.label_bytes = 1, .classes = 10};
inline constexpr CifarLayout cifar100{.label_bytes = 2, .classes = 100};

/// One for each record. Throws InputError, which names `source`, for a cut or foreign file.
std::vector<std::int64_t> cifar_labels(std::string_view bytes, CifarLayout layout,
                                       const std::string& source);

}  // namespace parasol
