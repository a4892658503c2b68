#pragma once

// What the federated rules share.

#include "optimizers/registry.hpp"

namespace parasol {

inline RuleDefaults federated_defaults() {
  return {.optimizer = "sgd", .window = RuleDefaults::local_epoch, .reset = true, .lr = 0.1};
}

/// If the budget ends inside a round, a client that has not committed counts as not having moved.
inline double examples_in(const ServerHost& server, const std::vector<Commit>& round) {
  std::int64_t examples = 0;
  std::vector<bool> committed(static_cast<std::size_t>(server.workers()));
  for (const Commit& commit : round) {
    examples += commit.examples;
    committed[static_cast<std::size_t>(commit.worker)] = true;
  }
  for (int worker = 0; worker < server.workers(); ++worker) {
    if (server.is_live(worker) && !committed[static_cast<std::size_t>(worker)])
      examples += server.examples_of(worker);
  }
  return static_cast<double>(examples);
}

/// A client counts by the size of its data.
inline Tensor weighted_delta(const ServerHost& server, const std::vector<Commit>& round) {
  const double examples = examples_in(server, round);
  Tensor mean = kernels::blank_like(server.centre()).zero_();
  for (const Commit& commit : round)
    kernels::add_scaled(mean, commit.tensor, static_cast<double>(commit.examples) / examples);
  return mean;
}

inline Setting proximal_setting(double fallback) {
  return Setting::real("mu", "strength of the pull towards b").by_default(fallback).at_least(0);
}

/// One step on the loss plus mu / 2 times the squared distance from the pulled centre.
inline void proximal_step(WorkerHost& worker, double mu) {
  if (mu == 0) return worker.descend();
  Tensor gradient = worker.gradient(worker.replica());
  kernels::add_scaled(gradient, kernels::scaled_difference(worker.replica(), worker.pulled(), 1),
                      mu);
  worker.optimizer_step(gradient);
}

}  // namespace parasol
