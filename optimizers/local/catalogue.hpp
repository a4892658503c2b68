#pragma once

// What the local optimizers' own files share.

#include "optimizers/local/local_optimizer.hpp"

namespace parasol {

OptimizerInfo sgd_info();
OptimizerInfo adam_info();
OptimizerInfo adamw_info();
OptimizerInfo adagrad_info();
OptimizerInfo rmsprop_info();
OptimizerInfo muon_info();

/// An elementwise optimizer, with decayed_setting() added.
OptimizerInfo with_selective_decay(OptimizerInfo info);

inline Setting decayed_setting() {
  return Setting::text("decayed",
                       "the weights that decay: by default all; matrices spares norms and biases")
      .one_of({"all", "matrices"});
}

/// By that setting. Throws InputError if there is no decay to spare them from.
bool spares_vectors(const Settings& settings);

inline Setting weight_decay_setting(double fallback) {
  return Setting::real("weight-decay", "weight decay").by_default(fallback).at_least(0);
}

inline Setting momentum_setting() {
  return Setting::real("momentum", "momentum factor").by_default(0).at_least(0).below(1);
}

inline Setting eps_setting(double fallback) {
  return Setting::real("eps", "added to the denominator").by_default(fallback).above(0);
}

/// Calls `work.operator()<flag>()`, so that a kernel's loop holds no branch.
template <class Work>
void with_constant(bool flag, Work work) {
  if (flag) {
    work.template operator()<true>();
  } else {
    work.template operator()<false>();
  }
}

}  // namespace parasol
