#pragma once

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/rule.hpp"

namespace parasol {

/// Commits the window's mean step. ADAG builds on it.
class Agn : public Rule {
 public:
  Payload commit(WorkerHost& worker) const override {
    const double per_step = 1 / static_cast<double>(worker.steps());
    return {.tensor = kernels::scaled_difference(worker.replica(), worker.pulled(), per_step)};
  }
};

}  // namespace parasol
