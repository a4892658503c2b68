#include "experiments/runs/settings_to_spec.hpp"

#include "experiments/config/cluster_settings.hpp"
#include "experiments/config/device_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/population_settings.hpp"
#include "experiments/config/region_settings.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/config/rule_settings.hpp"
#include "experiments/plugins/external_task.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/runs/model_source.hpp"
#include "experiments/runs/plugin_model.hpp"
#include "experiments/runs/problem_source.hpp"
#include "experiments/spec/code_hash.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

template <class Content>
std::optional<Content> optional_of(const Settings& settings, const char* name) {
  if (!settings.has(name)) return std::nullopt;
  return std::get<Content>(settings.values().at(name));
}

std::vector<std::vector<StepTime>> load_traces(Experiment& experiment, Inputs& inputs) {
  Settings& settings = experiment.settings;
  MeasuredCluster measured = inputs.cluster(
      settings.text("cluster.from"), static_cast<std::int64_t>(settings.real_or("batch-size", 1) *
                                                               settings.real_or("accumulate", 1)));
  settings.set("cluster.from", std::filesystem::canonical(settings.text("cluster.from")).string());
  if (rule_of(settings).make_peer) measured.defaults.erase("cluster.server-time");
  measured.defaults.try_emplace("workers", declaration("workers").fallback.value_or(1));
  for (const auto& [name, value] : measured.defaults) {
    if (name != "workers" && name != "cluster.cores" && has_routes(settings)) continue;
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

std::shared_ptr<const Objective> load_objective(Experiment& experiment, Inputs& inputs) {
  const Settings& settings = experiment.settings;
  if (settings.has("problem")) return load_problem(experiment, inputs);
  if (plugin_model(settings.text("model.name"))) return load_plugin_model(experiment);
  return load_model(experiment, inputs);
}

RuleSpec rule_spec(const Settings& settings) {
  RuleSpec rule = registered_rule(settings.text("rule.name"), settings.table("rule").values());
  rule.info = rule_of(settings);
  rule.window = optional_of<std::int64_t>(settings, "window");
  rule.local_epochs = optional_of<double>(settings, "local-epochs");
  return rule;
}

TaskParts load_external_task(Experiment& experiment) {
  const ExternalTask& task = find_task(experiment.settings.text("task"));
  for (const auto& [name, hash] : task.hashes) experiment.hashes[name] = hash;
  std::ranges::copy(task.warnings, std::back_inserter(experiment.warnings));
  TaskParts parts = task.make(experiment.settings);
  std::ranges::copy(parts.warnings, std::back_inserter(experiment.warnings));
  return parts;
}

OptimizerSpec optimizer_spec(const Settings& settings, const TaskParts& task) {
  const std::string& name = settings.text("optimizer.name");
  OptimizerSpec optimizer{.info = optimizer_called(name), .fingerprint = name, .schedule = {}};
  if (name == tasks_own) {
    optimizer.info.make = [make = task.make_optimizer](const Settings&) { return make(); };
  } else {
    optimizer = built_in_optimizer(name, settings.real("lr"), settings.table("optimizer").values());
  }
  optimizer.warmup_steps = optional_of<std::int64_t>(settings, "schedule.warmup-steps").value_or(0);
  optimizer.share_at_step = task.schedule;
  optimizer.schedule = {
      .lr = settings.real("lr"),
      .shape = enum_named<Schedule::Shape>(Schedule::shape_names, settings.text("schedule.name")),
      .warmup = settings.integer("schedule.warmup"),
      .horizon = static_cast<std::int64_t>(settings.real_or("schedule.samples", 0)),
      .final_factor = settings.real_or("schedule.final", 0),
      .every = static_cast<std::int64_t>(settings.real_or("schedule.every", 0)),
      .factor = settings.real_or("schedule.factor", 1)};
  optimizer.clipping = {.value = settings.real_or("clip-value", 0),
                        .norm = settings.real_or("clip-norm", 0)};
  optimizer.reset = optional_of<bool>(settings, "optimizer.reset");
  optimizer.equal_pace = settings.text_or("schedule.pace", "equal") == "equal";
  return optimizer;
}

BudgetSpec budget_spec(const Settings& settings) {
  const bool is_problem = settings.has("problem");
  BudgetSpec budget{.length = settings.real_or(is_problem ? "steps" : "epochs", never),
                    .seconds = settings.real_or("max-time", never),
                    .samples = settings.real_or("max-samples", never),
                    .commits = settings.real_or("max-commits", never),
                    .target = optional_of<double>(settings, "target"),
                    .target_on_validation = settings.text_or("target-set", "test") != "test",
                    .retire = optional_of<bool>(settings, "retire"),
                    .whole_windows = optional_of<bool>(settings, "whole-windows").value_or(false),
                    .steps = is_problem ? never : settings.real_or("steps", never),
                    .tokens = settings.real_or("max-tokens", never),
                    .rounds = settings.real_or("max-rounds", never)};
  if (settings.has("last-round"))
    budget.discard_last_round = settings.text("last-round") == "discard";
  return budget;
}

DataSpec data_spec(const Settings& settings, const TaskParts& task) {
  DataSpec data{
      .batch_size = optional_of<std::int64_t>(settings, "batch-size").value_or(1),
      .partition = enum_named<DataSpec::Split>(DataSpec::split_names,
                                               settings.text_or("data.partition", "iid")),
      .shares = settings.has("data.shares") ? settings.reals("data.shares") : std::vector<double>(),
      .alpha = settings.real_or("data.alpha", 0),
      .small_parts_take_full_time = settings.text_or("cluster.small-parts", "") == "full-time",
      .accumulate = optional_of<std::int64_t>(settings, "accumulate").value_or(1),
      .shards_each = static_cast<int>(settings.real_or("data.shards-each", 0)),
      .classes_each = static_cast<int>(settings.real_or("data.classes-each", 0)),
      .size_exponent = settings.real_or("data.size-exponent", 0),
      .evaluates_clients = optional_of<bool>(settings, "eval-clients")};
  if (!task.parts.empty()) {
    data.partition = DataSpec::Split::contiguous;
    data.shares = task.parts;
  }
  return data;
}

CompressionSpec compression_spec(const Settings& settings) {
  const CompressorInfo& info = compressor(settings.text_or("compression.name", "none"));
  if (!info.make) return {};
  return {.object = info.make(settings.table("compression")),
          .fingerprint =
              info.fingerprint.empty() ? code_hash("compression:" + info.name) : info.fingerprint,
          .error_feedback = settings.flag("compression.feedback"),
          .feedback_decay = settings.real_or("compression.decay", 1)};
}

}  // namespace

RunSpec spec_from_settings(Experiment& experiment, Inputs& inputs, Timing timing) {
  const Settings& settings = experiment.settings;
  // A measured cluster brings defaults of its own, such as the number of workers.
  std::vector<std::vector<StepTime>> traces;
  if (timing == Timing::own && settings.has("cluster.from"))
    traces = load_traces(experiment, inputs);
  Cluster cluster = make_cluster(settings);
  cluster.traces = std::move(traces);
  const TaskParts task = settings.has("task") ? load_external_task(experiment) : TaskParts();
  auto objective = task.objective ? task.objective : load_objective(experiment, inputs);
  check_processes(settings);
  if (settings.has("plugin")) {
    const auto paths = split(settings.text("plugin"), ',');
    experiment.files["plugin"].assign(paths.begin(), paths.end());
  }
  return {.objective = {.name = task_of(settings),
                        .object = std::move(objective),
                        .fingerprint = std::get<std::string>(experiment.hashes.at("model_hash")) +
                                       std::get<std::string>(experiment.hashes.at("data_hash"))},
          .rule = rule_spec(settings),
          .optimizer = optimizer_spec(settings, task),
          .workers = static_cast<int>(settings.integer("workers")),
          .cluster = std::move(cluster),
          .budget = budget_spec(settings),
          .seed = settings.integer("seed"),
          .data = data_spec(settings, task),
          .evaluation = {.samples = optional_of<std::int64_t>(settings, "eval-every"),
                         .seconds = settings.real_or("eval-seconds", 0),
                         .target = optional_of<double>(settings, "eval-target"),
                         .log_every = settings.integer("log-every")},
          .compression = compression_spec(settings),
          .real_clock = settings.text("clock") == "real",
          .servers = static_cast<int>(settings.integer("servers")),
          .takeover = settings.text_or("on-failure", "") == "continue",
          .devices = device_map_of(settings),
          .population = make_population(settings),
          .robustness = robustness_spec(settings)};
}

}  // namespace parasol
