#include "experiments/sweeps/planner.hpp"

#include "experiments/config/resolve.hpp"
#include "experiments/runs/identity.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

Experiment Planner::build(const Given& given) {
  try {
    if (given.contains("nodes")) {
      throw InputError("nobody could join each run of a sweep: give local-nodes instead of nodes");
    }
    return build_experiment(resolve(given), inputs_);
  } catch (const InputError& error) {
    throw InputError("in the run '{}': {}", points_.label(given), error.what());
  }
}

PlannedRun Planner::plan(Given given, bool trial) {
  const Experiment experiment = build(given);
  warnings_.insert(experiment.warnings.begin(), experiment.warnings.end());
  std::string label = points_.label(given);
  return {.given = std::move(given),
          .settings = experiment.settings,
          .identity = identity_of(experiment),
          .label = std::move(label),
          .trial = trial,
          .cost = cost_of(experiment)};
}

}  // namespace parasol
