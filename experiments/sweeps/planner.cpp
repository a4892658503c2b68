#include "experiments/sweeps/planner.hpp"

#include <algorithm>

#include "experiments/config/device_settings.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/runs/identity.hpp"
#include "experiments/runs/init_split.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

Planner::Planner(const Points& points, int threads, bool other_machines)
    : points_(points), threads_(threads), other_machines_(other_machines) {
  if (other_machines) return;
  for (const RawConfig& point : points.all) expect_devices(value_in(point, "devices"));
}

Experiment Planner::build(const RawConfig& given) {
  try {
    if (given.contains("nodes")) {
      throw InputError("nobody could join each run of a sweep: give local-nodes instead of nodes");
    }
    const bool assumes_gpus =
        other_machines_ && given.contains("devices") && given.at("devices") != "cpu";
    RawConfig with_threads = assumes_gpus ? without_gpus(given) : given;
    with_threads["threads"] = std::to_string(threads_);
    Experiment experiment = build_experiment(resolve(std::move(with_threads)), inputs_);
    if (assumes_gpus)
      gpus_assumed_ = std::max(gpus_assumed_, assume_gpus(experiment.settings, given));
    check_init_split(experiment.settings, inputs_);
    return experiment;
  } catch (const InputError& error) {
    throw InputError("in the run '{}': {}", points_.label(given), error.what());
  }
}

PlannedRun Planner::plan(RawConfig given, bool trial) {
  std::string label = points_.label(given);
  const bool bound = on_gpus_ && value_in(given, "devices") == "auto";
  if (bound && !*on_gpus_) {
    change_devices(given, "cpu");
    if (other_machines_ || !choose_gpus("auto", survey_gpus()).empty()) {
      warnings_.insert(
          "the folder's runs are on the CPU, so devices auto stays there: give --devices cuda to "
          "do all again on GPUs");
    }
  }
  Experiment experiment = build(given);
  warnings_.insert(experiment.warnings.begin(), experiment.warnings.end());
  const Training& training = experiment.training;
  const bool lacks_gpu = bound && *on_gpus_ && experiment.settings.text("devices") == "cpu";
  if (lacks_gpu) experiment.settings.set("devices", given["devices"] = "cuda");
  return {.given = std::move(given),
          .settings = experiment.settings,
          .identity = identity_of(experiment),
          .label = std::move(label),
          .trial = trial,
          .cost = cost_of(experiment),
          .samples = planned_samples(training),
          .ends_windows_early = training.window > 1 && training.rule->may_end_windows(),
          .lacks_gpu = lacks_gpu};
}

}  // namespace parasol
