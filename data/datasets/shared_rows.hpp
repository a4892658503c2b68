#pragma once

// What one dataset holds out although another trained on it.

#include <cstdint>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// Of the examples of a test or validation set.
struct SharedRows {
  /// Those that lie in the earlier training set.
  std::int64_t trained = 0;
  /// Those that lie in none of the earlier sets.
  std::int64_t unknown = 0;
};

/// Compares examples by their inputs, so their order and their files do not matter. One that the
/// earlier data hold out as well is a twin of a training example, and does not count. Texts are
/// compared by long passages, wherever those begin.
SharedRows shared_rows(const Split& held_out, const Dataset& earlier);

/// The same, exactly, for two divisions of one text.
SharedRows shared_sequences(const Split& held_out, const Dataset& earlier);

}  // namespace parasol
