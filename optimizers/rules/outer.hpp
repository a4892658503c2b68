#pragma once

// What rules with momentum of their own, or an outer step on their workers' progress, share.

#include <vector>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/rule.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

inline Setting rule_momentum(double fallback) {
  return Setting::real("momentum", "decay of the velocity v")
      .by_default(fallback)
      .at_least(0)
      .below(1);
}

inline Setting outer_lr(double fallback) {
  return Setting::real("outer-lr", "rate of the server's step").by_default(fallback).above(0);
}

/// As under averaging, a worker that the budget's end cut out of the round has not moved.
inline Tensor mean_delta(const ServerHost& server, const std::vector<Commit>& round) {
  Tensor sum = kernels::blank_like(round.front().tensor).zero_();
  int workers = server.live_workers();
  for (const Commit& commit : round) {
    kernels::add_scaled(sum, commit.tensor, 1);
    if (!server.is_live(commit.worker)) ++workers;
  }
  return sum.div_(workers);
}

/// Nesterov's step, before its rate. It changes the velocity.
inline Tensor nesterov(const Tensor& velocity, const Tensor& delta, double momentum) {
  return kernels::scaled_sum(delta, velocity.mul_(momentum).add_(delta), momentum);
}

}  // namespace parasol
