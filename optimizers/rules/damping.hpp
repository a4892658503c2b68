#pragma once

#include "optimizers/settings/setting.hpp"

namespace parasol {

/// For rules that damp stale gradients. Under plain SGD both choices are the same, but an adaptive
/// optimizer divides a smaller gradient out again.
inline Setting damp_setting() {
  return Setting::text("damp", "what staleness scales down; Adam undoes most of it on a gradient")
      .one_of({"rate", "gradient"})
      .by_default("rate");
}

}  // namespace parasol
