#include "experiments/runs/run_facts.hpp"

#include <fmt/ranges.h>

#include "experiments/config/toml_settings.hpp"
#include "experiments/runs/identity.hpp"

namespace parasol {
namespace {

/// One on each line.
std::string metrics_that_are(Metric::Better better, const ObjectiveInfo& info) {
  const auto of_target = info.higher_is_better ? Metric::Better::higher : Metric::Better::lower;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < info.metrics.size(); ++i) {
    const Metric& metric = info.metrics[i];
    if ((i == info.target_metric ? of_target : metric.better) == better) {
      names.push_back(metric.name);
    }
  }
  return fmt::format("{}", fmt::join(names, "\n"));
}

}  // namespace

Attributes run_facts(const Experiment& experiment) {
  const ObjectiveInfo& info = experiment.training.objective->info();
  Attributes facts{{"identity", identity_of(experiment)},
                   {"deciding", to_toml(deciding_settings(experiment))},
                   {"target_metric", info.metrics.at(info.target_metric).name},
                   {"higher_is_better", metrics_that_are(Metric::Better::higher, info)},
                   {"lower_is_better", metrics_that_are(Metric::Better::lower, info)}};
  if (info.test_labels > 0) facts["test_labels"] = info.test_labels;
  if (info.validation_labels > 0) facts["val_labels"] = info.validation_labels;
  return facts;
}

}  // namespace parasol
