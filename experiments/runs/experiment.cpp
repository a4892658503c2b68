#include "experiments/runs/experiment.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <c10/util/accumulate.h>

#include "experiments/config/cluster_settings.hpp"
#include "experiments/config/device_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/config/rule_settings.hpp"
#include "experiments/models/problems.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/plugins/model_hook.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "experiments/runs/model_source.hpp"
#include "experiments/runs/provenance.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/maths_thread.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

std::vector<std::vector<StepTime>> load_traces(Experiment& experiment, Inputs& inputs) {
  Settings& settings = experiment.settings;
  MeasuredCluster measured = inputs.cluster(
      settings.text("cluster.from"), static_cast<std::int64_t>(settings.real_or("batch-size", 1)));
  settings.set("cluster.from", std::filesystem::canonical(settings.text("cluster.from")).string());
  if (rule_of(settings).make_peer) measured.defaults.erase("cluster.server-time");
  measured.defaults.try_emplace("workers", declaration("workers").fallback.value_or(1));
  for (const auto& [name, value] : measured.defaults) {
    if (!settings.has(name)) settings.set(name, declaration(name).parse(to_text(value)));
  }
  if (!measured.task.empty() && measured.task != task_of(settings)) {
    experiment.warnings.push_back(
        fmt::format("cluster.from was measured on {}, so its times are not those of {}",
                    measured.task, task_of(settings)));
  }
  experiment.hashes["cluster_hash"] = measured.hash();
  return std::move(measured.traces);
}

std::shared_ptr<const Objective> load_problem(Experiment& experiment) {
  const Settings& settings = experiment.settings;
  const std::string& name = settings.text("problem");
  const auto* from_plugin = plugin_problem(name);
  experiment.hashes["data_hash"] = hash_tensors({});
  experiment.hashes["model_hash"] = hash_text(from_plugin ? name + from_plugin->plugin_hash : name);
  const Disturbance disturbance{
      .noise = settings.real("noise"),
      .tail = settings.real_or("noise-tail", 0),
      .rows = static_cast<std::int64_t>(settings.real_or("rows-per-step", 0)),
      .heterogeneity = settings.real_or("heterogeneity", 0),
      .workers = static_cast<int>(settings.integer("workers"))};
  return std::make_shared<AnalyticProblem>(find_test_function(name), settings.reals("start"),
                                           settings.real_or("start-spread", 0), disturbance,
                                           settings.integer("seed"));
}

std::shared_ptr<const Objective> load_objective(Experiment& experiment, Inputs& inputs) {
  const Settings& settings = experiment.settings;
  if (settings.has("problem")) return load_problem(experiment);
  if (plugin_model(settings.text("model.name"))) return load_plugin_model(experiment);
  return load_model(experiment, inputs);
}

Schedule make_schedule(Settings& settings, const Training& training) {
  using Shape = Schedule::Shape;
  static const std::map<std::string, Shape> shapes{{"constant", Shape::constant},
                                                   {"linear", Shape::linear},
                                                   {"cosine", Shape::cosine},
                                                   {"step", Shape::step},
                                                   {"exponential", Shape::exponential}};
  Schedule schedule{.lr = settings.real("lr"),
                    .shape = shapes.at(settings.text("schedule.name")),
                    .warmup = settings.integer("schedule.warmup"),
                    .final_factor = settings.real_or("schedule.final", 0),
                    .every = static_cast<std::int64_t>(settings.real_or("schedule.every", 0)),
                    .factor = settings.real_or("schedule.factor", 1)};
  if (schedule.shape != Shape::linear && schedule.shape != Shape::cosine) return schedule;
  const double horizon = settings.real_or("schedule.samples", planned_samples(training));
  if (horizon > declaration("schedule.samples").high) {
    throw InputError("this budget does not tell schedule {} where to end: add --schedule.samples",
                     settings.text("schedule.name"));
  }
  schedule.horizon = static_cast<std::int64_t>(horizon);
  if (schedule.horizon <= schedule.warmup) {
    throw InputError("schedule.warmup is {} samples, but the decay ends at {}: shorten the warm-up",
                     schedule.warmup, schedule.horizon);
  }
  settings.set("schedule.samples", schedule.horizon);
  return schedule;
}

std::vector<WeightRange> maybe_unused_weights(const ObjectiveInfo& info) {
  std::vector<WeightRange> ranges;
  std::int64_t first = 0;
  for (std::size_t place = 0; place < info.shapes.size(); ++place) {
    const std::int64_t size = c10::multiply_integers(info.shapes[place]);
    if (std::ranges::count(info.maybe_unused, place) > 0) ranges.push_back({first, size});
    first += size;
  }
  return ranges;
}

/// Of the parts of Parasol that the run uses.
void add_code_hashes(Experiment& experiment) {
  const Settings& settings = experiment.settings;
  Attributes& hashes = experiment.hashes;
  const std::string& source = experiment.training.rule_info.file;
  hashes["rule_hash"] = plugin_hash(source).value_or(code_hash(source));
  hashes["optimizer_hash"] = code_hash("optimizer:" + settings.text("optimizer.name"));
  if (experiment.training.compressor)
    hashes["compression_hash"] = code_hash("compression:" + settings.text("compression.name"));
  hashes["model_code_hash"] = code_hash("models");
  hashes["simulator_hash"] = code_hash("clock:" + settings.text("clock"));
  hashes["engine_hash"] = code_hash("engine");
}

/// The rule, the optimizer and the compressor.
void add_method(Training& training, const Settings& settings) {
  training.rule_info = rule_of(settings);
  Settings own = settings.table("rule");
  own.set("workers", settings.integer("workers"));
  training.rule = training.rule_info.make(own);
  if (const auto& make = training.rule_info.make_peer) training.peer = make(own);

  // A rule with formulas of its own leaves the optimizer's settings unresolved.
  const OptimizerInfo& info = local_optimizer(settings.text("optimizer.name"));
  auto optimizer =
      info.make(Settings::defaults(info.settings, settings.table("optimizer").values()));
  optimizer->set_clipping(
      {.value = settings.real_or("clip-value", 0), .norm = settings.real_or("clip-norm", 0)});
  optimizer->set_shapes(training.objective->info().shapes);
  optimizer->set_maybe_unused(maybe_unused_weights(training.objective->info()));
  training.optimizer = std::move(optimizer);
  training.reset_optimizer = settings.has("optimizer.reset") && settings.flag("optimizer.reset");
  if (training.rule_info.optimizer_use == OptimizerUse::none)
    training.weight_decay = settings.real("optimizer.weight-decay");

  if (!settings.has("compression.name")) return;
  const auto& make = compressor(settings.text("compression.name")).make;
  if (!make) return;
  training.compressor = make(settings.table("compression"));
  training.error_feedback = settings.flag("compression.feedback");
}

void measure_batches(Training& training, const Settings& settings) {
  const BatchPlan& batches = training.batches;
  double sum = 0;
  std::int64_t largest_part = 0;
  for (int worker = 0; worker < batches.workers; ++worker) {
    sum += batches.mean_batch(worker);
    largest_part = std::max(largest_part, batches.examples_of(worker));
  }
  training.mean_batch = sum / batches.workers;
  if (settings.text_or("cluster.small-parts", "") == "full-time")
    training.largest_batch = std::min(largest_part, batches.batch_size);
}

Training make_training(Settings& settings, std::shared_ptr<const Objective> objective) {
  Training training;
  training.objective = std::move(objective);
  add_method(training, settings);
  training.batches = make_batch_plan(settings, *training.objective);
  measure_batches(training, settings);
  add_budget(training, settings);
  training.schedule = make_schedule(settings, training);
  training.equal_pace = settings.text_or("schedule.pace", "equal") == "equal";
  if (settings.has("eval-every")) {
    training.eval_samples = settings.integer("eval-every");
    training.eval_seconds = settings.real_or("eval-seconds", 0);
  } else {
    training.eval_schedule.emplace(training.objective->info(), training.workers(),
                                   training.mean_batch, training.footprint().members);
    training.eval_target =
        settings.has("eval-target") ? settings.real("eval-target") : training.budget.target;
  }
  // Noise alone can make a problem's value large, without any instability.
  if (settings.real_or("noise", 0) > 0) training.explosion *= training.explosion;
  training.log_every = settings.integer("log-every");
  training.devices = device_map_of(settings);
  fit_to_nodes(training, settings);
  return training;
}

void check_moments_last(Experiment& experiment) {
  if (!experiment.training.reset_optimizer || experiment.training.window > 1) return;
  const Settings& settings = experiment.settings;
  constexpr const char* remedy = "give a longer window, or --optimizer.reset false";
  if (settings.text("optimizer.name") != "sgd") {
    experiment.warnings.push_back(
        fmt::format("each step of {} is its first, as its moments are reset: {}",
                    settings.text("optimizer.name"), remedy));
  } else if (settings.real("optimizer.momentum") > 0) {
    throw InputError("optimizer.momentum has no effect, as each step resets it: {}", remedy);
  }
}

}  // namespace

Experiment build_experiment(Settings settings, Inputs& inputs, Timing timing) {
  prepare_maths_thread();
  Experiment experiment;
  experiment.settings = std::move(settings);
  std::vector<std::vector<StepTime>> traces;
  if (timing == Timing::own && experiment.settings.has("cluster.from")) {
    traces = load_traces(experiment, inputs);
  }
  experiment.cluster = make_cluster(experiment.settings);
  experiment.cluster.traces = std::move(traces);
  const double asked_window = experiment.settings.real_or("window", 0);
  experiment.training = make_training(experiment.settings, load_objective(experiment, inputs));

  Training& training = experiment.training;
  training.pauses = experiment.cluster.pauses;
  if (const auto& speeds = experiment.cluster.speeds; !speeds.empty()) {
    const double mean = std::reduce(speeds.begin(), speeds.end()) / training.workers();
    for (const double speed : speeds) training.relative_speeds.push_back(speed / mean);
  }
  add_code_hashes(experiment);
  if (asked_window > static_cast<double>(training.window)) {
    experiment.warnings.push_back(
        fmt::format("window {} is more than a worker's share of the budget, so it is {}",
                    asked_window, training.window));
  }
  if (experiment.settings.has("plugin")) {
    const auto paths = split(experiment.settings.text("plugin"), ',');
    experiment.files["plugin"].assign(paths.begin(), paths.end());
  }
  if (training.rule->may_end_windows() && experiment.cluster.cores > 0) {
    throw InputError(
        "rule {} may end a window early, so it cannot book one of cluster.cores: remove that, and "
        "give cluster.from a CSV rather than a run",
        training.rule_info.name);
  }
  check_moments_last(experiment);
  check_memory(experiment);
  const bool must_repeat = timing == Timing::logged || experiment.settings.text("clock") == "sim";
  if (must_repeat && training.devices.uses_cards() && !training.devices.deterministic) {
    experiment.warnings.emplace_back("on cards, a run repeats exactly only with --deterministic");
  }
  if (timing == Timing::logged) training.budget.target.reset();
  if (training.budget.target && !training.evaluates_curve()) {
    throw InputError("target is only checked at evaluations: give eval-every a value above 0");
  }
  if (training.budget.target && std::isinf(planned_samples(training)) &&
      std::isinf(training.budget.seconds)) {
    experiment.warnings.emplace_back(
        "target is the only budget: a run that never reaches it goes on until Ctrl-C");
  }
  return experiment;
}

}  // namespace parasol
