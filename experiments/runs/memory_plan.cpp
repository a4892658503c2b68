#include "experiments/runs/memory_plan.hpp"

#include <unistd.h>

#include "experiments/config/node_settings.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

/// Refuses only what cannot fit under any rule: two copies of the model per worker.
void check_memory(const Experiment& experiment) {
  if (across_nodes(experiment.settings)) return;
  const Training& training = experiment.training;
  const double model_bytes = training.model_bytes();
  const double needed = 2 * model_bytes * (training.workers() + 1);
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (needed > installed) {
    throw InputError(
        "{} workers with {} parameters need over {:.1f} GB, and this machine has {:.1f}: use "
        "fewer workers or a smaller model",
        training.workers(), training.objective->info().parameters, needed / 1e9, installed / 1e9);
  }
}

}  // namespace parasol
