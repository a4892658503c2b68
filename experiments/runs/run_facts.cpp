#include "experiments/runs/run_facts.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "experiments/config/toml_settings.hpp"
#include "experiments/models/model.hpp"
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

/// The most labels that a metric of this set can count.
std::int64_t most_labels(const Split& split) {
  std::int64_t width = 1;
  for (const Array& target : split.targets) width = std::max(width, target.width());
  return split.size() * width;
}

}  // namespace

Attributes run_facts(const Experiment& experiment) {
  const ObjectiveInfo& info = experiment.training.objective->info();
  Attributes facts{{"identity", identity_of(experiment)},
                   {"deciding", to_toml(deciding_settings(experiment))},
                   {"target_metric", info.metrics.at(info.target_metric).name},
                   {"higher_is_better", metrics_that_are(Metric::Better::higher, info)},
                   {"lower_is_better", metrics_that_are(Metric::Better::lower, info)}};
  if (const Model* model = as_model(*experiment.training.objective)) {
    const Dataset& data = model->task().data;
    facts["test_labels"] = most_labels(data.test);
    if (!data.validation.empty()) facts["val_labels"] = most_labels(data.validation);
  }
  return facts;
}

}  // namespace parasol
