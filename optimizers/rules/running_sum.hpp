#pragma once

// The sum of one tensor for each worker, at a cost per commit that does not grow with the workers.

#include <algorithm>
#include <string>

#include "optimizers/rule.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {

/// Of the tensors that of_worker() has given that name. Do not change it.
inline Tensor sum_over_workers(const ServerHost& server, const std::string& name) {
  const TensorStore& store = server.store();
  if (const auto kept = store.find("sum of " + name); kept != store.end()) return kept->second;
  Tensor sum = kernels::blank_like(server.centre()).zero_();
  const std::string prefix = name + '-';
  for (auto own = store.lower_bound(prefix); own != store.end() && own->first.starts_with(prefix);
       ++own)
    kernels::add_scaled(sum, own->second, 1);
  return sum;
}

/// Replaces that worker's tensor, in one update of the centre.
inline void set_summand(ServerHost& server, const std::string& name, int worker, Tensor summand) {
  TensorStore& store = server.store();
  const std::string of_sum = "sum of " + name;
  Tensor& own = store[of_worker(name, worker)];
  const Tensor change = own.defined() ? kernels::scaled_difference(summand, own, 1) : summand;
  own = std::move(summand);
  // Adding all again now and then keeps rounding from piling up.
  constexpr int terms_per_commit = 8;
  const int period = std::max(1, server.workers() / terms_per_commit);
  if (server.version() % period != 0 && store.contains(of_sum)) {
    kernels::add_scaled(store[of_sum], change, 1);
    return;
  }
  store.erase(of_sum);
  Tensor sum = sum_over_workers(server, name);
  store[of_sum] = std::move(sum);
}

}  // namespace parasol
