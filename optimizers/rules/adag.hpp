#pragma once

#include "optimizers/kernels/anywhere.hpp"

namespace parasol {

/// What kernels::damped_update() multiplies one weight's commit by. It stands here so that it
/// counts in the rule's hash.
template <class T>
PARASOL_ANYWHERE T adag_factor(T drift, T gamma) {
  return 1 / (drift * drift / gamma + 1);
}

}  // namespace parasol
