#include "experiments/sweeps/planner.hpp"

#include "experiments/config/device_settings.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/runs/identity.hpp"
#include "experiments/runs/init_split.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

Planner::Planner(const Points& points) : points_(points) {
  for (const Given& point : points.all) expect_devices(value_in(point, "devices"));
}

Experiment Planner::build(const Given& given) {
  try {
    if (given.contains("nodes")) {
      throw InputError("nobody could join each run of a sweep: give local-nodes instead of nodes");
    }
    Experiment experiment = build_experiment(resolve(given), inputs_);
    check_init_split(experiment.settings, inputs_);
    return experiment;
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
