#pragma once

#include <cstddef>
#include <optional>

#include "data/datasets/numerals.hpp"

namespace parasol {

/// What a table showed of how it is written. Later files of the same data are held to it.
struct TableForm {
  /// Empty if no number had a mark.
  std::optional<DecimalMark> decimal{};
  std::size_t columns = 0;
};

}  // namespace parasol
