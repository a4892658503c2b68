#include "experiments/migration/stored_direction.hpp"

#include <algorithm>

#include "optimizers/settings/spelling.hpp"

namespace parasol {

bool stored_higher_is_better(const RunReader& run) {
  if (run.has_attribute("target_metric")) {
    const auto names = split(run.text("higher_is_better"), '\n');
    return std::ranges::count(names, run.text("target_metric")) > 0;
  }
  // Format 1 declared no direction.
  return !run.has("evals/test_perplexity") &&
         (run.has("evals/test_accuracy") || run.has("evals/test_psnr"));
}

bool planned_higher_is_better(std::string_view metric) {
  return metric.ends_with("accuracy") || metric.ends_with("psnr");
}

}  // namespace parasol
