#include "experiments/runs/problem_source.hpp"

#include <algorithm>

#include "actors/runtime/cores.hpp"
#include "data/datasets/preparation.hpp"
#include "data/datasets/table_encoding.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/models/problems/logistic_data.hpp"
#include "experiments/models/problems/problems.hpp"
#include "experiments/models/task/data_warnings.hpp"
#include "experiments/models/task/task_building.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/runs/data_source.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

struct ProblemOfData {
  TestFunction function;
  std::vector<std::string> warnings;
};

ProblemOfData problem_of(Dataset data, const Settings& settings) {
  data.test = data.validation = {};
  if (!data.is_text()) encode_targets(data, /*numbers_too=*/true);
  const Split& train = data.train;
  if (train.inputs.size() != 1 || train.targets.size() != 1 ||
      train.targets.front().words.size() != 2) {
    throw InputError(
        "problem logistic needs one input and two classes, which {} lacks: give other data",
        settings.text("data.name"));
  }
  if (data.kind == Dataset::Kind::table) encode_table(data, available_memory());
  if (is_on(settings, "data.standardize")) standardise(data, 0);
  const Array& input = train.inputs.front();
  Tensor rows = input.values.to(at::kDouble);
  if (input.mean.defined()) rows = rows.sub(input.mean).div_(input.deviation);
  const Tensor signs = train.targets.front().values.reshape({-1, 1}).mul(2).sub_(1);
  return {.function = logistic_on(rows.reshape({input.rows(), -1}).mul(signs).contiguous(),
                                  settings.real("l2")),
          .warnings = warn_of_odd_data(data, settings)};
}

TestFunction function_of_data(Experiment& experiment, Inputs& inputs) {
  // The defaults of a model's data, such as a test set, are none of a problem's.
  Settings own = experiment.settings;
  own.set("loss", std::string("mse"));
  const auto data = read_data(own, inputs);
  Settings& settings = experiment.settings;
  settings.set("data.name", own.text("data.name"));
  if (own.has("data.standardize")) settings.set("data.standardize", own.flag("data.standardize"));
  if (!settings.has("l2")) settings.set("l2", 1 / static_cast<double>(data->train.size()));
  experiment.hashes["data_hash"] = data->hash;
  experiment.files["data.name"] = data->files;
  const auto problem = inputs.once<ProblemOfData>(
      fmt::format("logistic {} {}", settings.real("l2"), to_toml(settings.table("data"))),
      [&] { return problem_of(*data, settings); });
  std::ranges::copy(problem->warnings, std::back_inserter(experiment.warnings));
  return problem->function;
}

}  // namespace

std::shared_ptr<const Objective> load_problem(Experiment& experiment, Inputs& inputs) {
  const Settings& settings = experiment.settings;
  const std::string& name = settings.text("problem");
  const auto* from_plugin = plugin_problem(name);
  experiment.hashes["data_hash"] = hash_tensors({});
  experiment.hashes["model_hash"] = hash_text(from_plugin ? name + from_plugin->plugin_hash : name);
  const TestFunction function =
      settings.has("data.name") ? function_of_data(experiment, inputs) : find_test_function(name);
  const Disturbance disturbance{
      .noise = settings.real("noise"),
      .tail = settings.real_or("noise-tail", 0),
      .rows = static_cast<std::int64_t>(settings.real_or("rows-per-step", 0)),
      .heterogeneity = settings.real_or("heterogeneity", 0),
      // The honest ones' gradients average to the problem's.
      .workers = static_cast<int>(
          settings.real_or("clients", settings.real("workers") - settings.real_or("faulty", 0)))};
  return std::make_shared<AnalyticProblem>(function, settings.reals("start"),
                                           settings.real_or("start-spread", 0), disturbance,
                                           settings.integer("seed"));
}

}  // namespace parasol
