#include "optimizers/objective.hpp"

#include <set>

#include <ATen/ops/stack.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

Score Score::of(const Tensor& both) {
  if (!both.is_cpu()) return {.on_card = both};
  return {.loss = both.const_data_ptr<double>()[0], .accuracy = both.const_data_ptr<double>()[1]};
}

std::vector<Score> read_scores(const std::vector<Tensor>& on_gpu) {
  const Tensor rows = on_host(at::stack(on_gpu));
  std::vector<Score> scores;
  scores.reserve(on_gpu.size());
  for (const Tensor& row : rows.unbind()) scores.push_back(Score::of(row));
  return scores;
}

Objective::Description Objective::describe(const Batch& /*batch*/) const {
  return {{"parameters", std::to_string(info().parameters) + " trained"}};
}

void check_complete(const Objective& objective, const std::string& name) {
  const ObjectiveInfo& info = objective.info();
  const Tensor weights = objective.initial_weights();
  if (info.target_metric >= info.metrics.size() || weights.dim() != 1 ||
      weights.numel() != info.parameters) {
    throw InputError(
        "model {} is incomplete: give its info() a metric, and as many parameters as it has flat "
        "weights",
        name);
  }
  if (info.analytic && weights.scalar_type() != at::kDouble)
    throw InputError("{} says that it is analytic: give it float64 weights", name);
  // The run file has those beside the metrics.
  std::set<std::string> taken{"version", "samples", "tokens", "time", "wall_time"};
  for (const Metric& metric : info.metrics) {
    if (metric.name.empty() || metric.name.find('/') != std::string::npos ||
        !taken.insert(metric.name).second) {
      throw InputError("{} has a metric '{}': give it a name of its own, without a /", name,
                       metric.name);
    }
  }
  const Metric& target = info.metrics[info.target_metric];
  if (target.better == (info.higher_is_better ? Metric::Better::lower : Metric::Better::higher)) {
    throw InputError("{} gives {} two directions: make higher_is_better agree with its metric",
                     name, target.name);
  }
}

}  // namespace parasol
