#pragma once

#include "optimizers/passes/anywhere.hpp"

namespace parasol {

/// What kernels::damped_update() multiplies one weight's commit by. It has a file of its own so
/// that it counts in the rule's hash.
template <class T>
PARASOL_ANYWHERE T adag_factor(T drift, T gamma) {
  return 1 / (drift * drift / gamma + 1);
}

}  // namespace parasol
