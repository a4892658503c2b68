#include "experiments/runs/run_facts.hpp"

#include "experiments/config/toml_settings.hpp"
#include "experiments/runs/identity.hpp"

namespace parasol {

Attributes run_facts(const Experiment& experiment) {
  const ObjectiveInfo& info = experiment.training.objective->info();
  const std::string& usual = info.metrics.at(info.target_metric).name;
  return {{"identity", identity_of(experiment)},
          {"deciding", to_toml(deciding_settings(experiment))},
          {"target_metric", usual},
          {"higher_is_better", info.higher_is_better ? usual : ""},
          {"lower_is_better", info.higher_is_better ? "" : usual}};
}

}  // namespace parasol
