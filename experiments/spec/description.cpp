#include "experiments/spec/description.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include "data/datasets/hashing.hpp"
#include "experiments/config/region_settings.hpp"
#include "experiments/config/rule_settings.hpp"
#include "experiments/spec/code_hash.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

void refuse_if(bool ignored, std::string_view what, std::string_view when) {
  if (ignored) throw InputError("{} has no effect {}: remove it", what, when);
}

Settings with_defaults(const Settings& given, const std::vector<Setting>& declared,
                       const std::string& owner) {
  Settings settings = Settings::checked(declared, given.values(), owner);
  for (const Setting& setting : declared) {
    if (setting.replaced.empty() || !given.has(setting.name)) continue;
    refuse_if(given.has(setting.replaced), setting.replaced, "beside " + setting.name);
    settings.erase(setting.replaced);
  }
  return settings;
}

void check_parts(const RunSpec& spec) {
  const auto check = [](bool is_there, const std::string& fingerprint, const char* part) {
    if (!is_there || fingerprint.empty())
      throw InputError("the RunSpec's {} needs both its object and a fingerprint", part);
  };
  check(spec.objective.object != nullptr, spec.objective.fingerprint, "objective");
  check(spec.rule.info.make != nullptr, spec.rule.fingerprint, "rule");
  check(spec.optimizer.info.make != nullptr, spec.optimizer.fingerprint, "optimizer");
  if (spec.compression.object) check(true, spec.compression.fingerprint, "compression");
  check_complete(*spec.objective.object, spec.objective.name);
}

void check_method(const RunSpec& spec) {
  const RuleInfo& rule = spec.rule.info;
  const OptimizerSpec& optimizer = spec.optimizer;
  const std::string on_rule = "on rule " + rule.name;
  refuse_if(!rule.takes_window && spec.rule.window.value_or(1) != 1, "a window", on_rule);
  refuse_if(!takes_reset(rule) && optimizer.reset, "the optimizer's reset", on_rule);
  if (rule.optimizer_use != OptimizerUse::none) return;
  const auto& settings = optimizer.settings.values();
  refuse_if(optimizer.info.name != "sgd" || settings.size() > settings.count("weight-decay") ||
                optimizer.clipping.value > 0 || optimizer.clipping.norm > 0,
            "an optimizer other than plain sgd", on_rule + ", which has its own form of SGD");
}

void check_schedule(const Schedule& schedule) {
  using Shape = Schedule::Shape;
  const bool ends = schedule.shape == Shape::linear || schedule.shape == Shape::cosine;
  const bool repeats = !ends && schedule.shape != Shape::constant;
  const Schedule usual;
  if (schedule.shape == Shape::task)
    throw InputError("only a Task has a schedule of its own: choose another shape");
  refuse_if(
      !ends && (schedule.horizon != usual.horizon || schedule.final_factor != usual.final_factor),
      "the schedule's horizon or final_factor", "under this shape");
  refuse_if(!repeats && (schedule.every != usual.every || schedule.factor != usual.factor),
            "the schedule's every or factor", "under this shape");
}

void check_budget_and_data(const RunSpec& spec) {
  const BudgetSpec& budget = spec.budget;
  if (std::min({budget.length, budget.seconds, budget.samples, budget.commits, budget.steps,
                budget.tokens, budget.rounds}) == never &&
      !budget.target) {
    throw InputError(
        "the RunSpec has no budget: give a length, seconds, samples, commits or target");
  }
  refuse_if(budget.retire.value_or(false) && std::min(budget.length, budget.samples) == never,
            "retire", "without a length or samples");
  const EvaluationSpec& evaluation = spec.evaluation;
  refuse_if(evaluation.target && (evaluation.samples || evaluation.seconds > 0),
            "the evaluation's target", "beside its samples or seconds");
  const DataSpec& data = spec.data;
  refuse_if(spec.objective.object->info().examples == 0 &&
                (data.partition != DataSpec::Split::iid || !data.shares.empty() ||
                 data.size_exponent > 0),
            "a partition", "on an objective without examples");
  refuse_if(!data.shares.empty() && data.partition > DataSpec::Split::contiguous &&
                data.partition != DataSpec::Split::label,
            "data.shares", "under this partition");
}

void check_cluster(const RunSpec& spec) {
  const Cluster& cluster = spec.cluster;
  if (!cluster.speeds.empty() && std::ssize(cluster.speeds) != spec.workers) {
    throw InputError("cluster.speeds has {} numbers for {} workers: give one for each",
                     cluster.speeds.size(), spec.workers);
  }
  for (const auto* intervals : {&cluster.pauses, &cluster.absences}) {
    Interval last{.worker = -1};
    for (const Interval& next : *intervals) {
      const bool follows =
          next.worker > last.worker || (next.worker == last.worker && next.from >= last.until);
      const bool is_crash = intervals == &cluster.absences && next.from > 0;
      const bool is_span = 0 <= next.from && next.from < next.until;
      if (!follows || next.worker < 0 || next.worker >= spec.workers || !is_span ||
          (next.until == never && !is_crash)) {
        throw InputError(
            "the cluster's pauses and absences must be of its workers, in order, and not overlap, "
            "and only a crash may last for ever");
      }
      last = next;
    }
  }
  check_regions(cluster, spec.workers);
  refuse_if(!cluster.routes.empty() &&
                (cluster.latency_seconds > 0 || cluster.bytes_per_second != never ||
                 cluster.server_seconds > 0 || cluster.upload || cluster.download),
            "the server's link or time", "beside the cluster's routes");
  refuse_if(cluster.processor_sharing && cluster.server_seconds == 0, "processor sharing",
            "while the server takes no time");
  using Distribution = Cluster::Distribution;
  refuse_if(cluster.seed != 0 && cluster.seed != spec.seed, "the cluster's seed",
            "beside the run's");
  refuse_if(cluster.shape != 0 && cluster.distribution != Distribution::lognormal &&
                cluster.distribution != Distribution::pareto,
            "the cluster's shape", "on this distribution");
  refuse_if(cluster.straggler_chance == 0 &&
                (cluster.straggler_slowdown != Cluster().straggler_slowdown ||
                 cluster.straggler_seconds != Cluster().straggler_seconds),
            "a straggler's slowdown or period", "while straggler_chance is 0");
  if (std::ranges::any_of(cluster.traces, &std::vector<StepTime>::empty))
    throw InputError("one of the cluster's traces is empty: give it a step");
  refuse_if(spec.real_clock &&
                (cluster.distribution != Distribution::constant ||
                 cluster.step_seconds != Cluster().step_seconds || !cluster.traces.empty() ||
                 cluster.jitter > 0 || !cluster.absences.empty() || cluster.cores > 0 ||
                 cluster.latency_seconds > 0 || cluster.bytes_per_second != never ||
                 cluster.server_seconds > 0 || cluster.upload || cluster.download ||
                 !cluster.routes.empty() || cluster.flops > 0),
            "all of the cluster but speeds, stragglers, pauses and regions",
            "under the real clock");
}

/// Checks each value against its declaration.
class Describer {
 public:
  void add(const std::string& name, const Value& value) {
    settings.set(name, declaration(name).parse(to_text(value)));
  }
  /// Unless it has the value that stands for none.
  template <class Number>
  void add_unless(Number none, const std::string& name, Number value) {
    if (value != none) add(name, value);
  }
  template <class Content>
  void add_any(const std::string& name, const std::optional<Content>& value) {
    if (value) add(name, *value);
  }
  void add_item(const std::string& name, const std::string& item) {
    settings.set(name, settings.has(name) ? settings.text(name) + ',' + item : item);
  }
  void add_component(const std::string& table, const std::string& name, const Settings& own) {
    settings.set(table + ".name", name);
    for (const auto& [key, value] : own.values())
      settings.set(fmt::format("{}.{}", table, key), value);
  }

  Settings settings;
};

void describe_optimizer(Describer& out, const OptimizerSpec& optimizer) {
  const Schedule& schedule = optimizer.schedule;
  out.add_component("optimizer", optimizer.info.name, optimizer.settings);
  out.add("lr", schedule.lr);
  out.add_unless(0.0, "clip-value", optimizer.clipping.value);
  out.add_unless(0.0, "clip-norm", optimizer.clipping.norm);
  out.add_any("optimizer.reset", optimizer.reset);
  out.add("schedule.name", Schedule::shape_names.at(static_cast<std::size_t>(schedule.shape)));
  out.add("schedule.warmup", schedule.warmup);
  out.add_unless(std::int64_t{0}, "schedule.samples", schedule.horizon);
  out.add_unless(0.0, "schedule.final", schedule.final_factor);
  if (schedule.shape == Schedule::Shape::step || schedule.shape == Schedule::Shape::exponential) {
    out.add("schedule.every", schedule.every);
    out.add("schedule.factor", schedule.factor);
  }
  if (optimizer.equal_pace) out.add("schedule.pace", *optimizer.equal_pace ? "equal" : "measured");
}

void describe_budget(Describer& out, const BudgetSpec& budget, bool has_examples) {
  out.add_unless(never, has_examples ? "epochs" : "steps", budget.length);
  out.add_unless(never, "max-time", budget.seconds);
  out.add_unless(never, "max-samples", budget.samples);
  out.add_unless(never, "max-commits", budget.commits);
  out.add_unless(never, "steps", budget.steps);
  out.add_unless(never, "max-tokens", budget.tokens);
  out.add_unless(never, "max-rounds", budget.rounds);
  out.add_any("target", budget.target);
  if (budget.target_on_validation) out.add("target-set", "validation");
  out.add_any("retire", budget.retire);
  out.add_unless(false, "whole-windows", budget.whole_windows);
  if (budget.discard_last_round)
    out.add("last-round", *budget.discard_last_round ? "discard" : "apply");
}

void describe_population(Describer& out, const Population& population) {
  out.add_unless(0, "clients", population.clients);
  out.add_unless(1.0, "client.availability", population.least_availability);
  out.add_unless(0.0, "client.dropout", population.dropout);
  out.add_unless(never, "client.deadline", population.deadline);
  out.add_unless(0.0, "client.speed-spread", population.speed_spread);
  out.add_unless(never, "client.bandwidth", population.bytes_per_second);
  out.add_unless(0.0, "client.bandwidth-spread", population.bandwidth_spread);
}

void describe_data(Describer& out, const DataSpec& data) {
  out.add("batch-size", data.batch_size);
  out.add("data.partition", DataSpec::split_names.at(static_cast<std::size_t>(data.partition)));
  if (!data.shares.empty()) out.add("data.shares", data.shares);
  if (data.partition == DataSpec::Split::dirichlet) out.add("data.alpha", data.alpha);
  if (data.partition == DataSpec::Split::shards) out.add("data.shards-each", data.shards_each);
  if (data.partition == DataSpec::Split::classes) out.add("data.classes-each", data.classes_each);
  out.add_unless(0.0, "data.size-exponent", data.size_exponent);
  out.add_any("eval-clients", data.evaluates_clients);
  out.add("cluster.small-parts", data.small_parts_take_full_time ? "full-time" : "proportional");
}

void describe_cluster(Describer& out, const Cluster& cluster) {
  using Distribution = Cluster::Distribution;
  out.add("cluster.step-time", cluster.step_seconds);
  out.add("cluster.distribution",
          Cluster::distribution_names.at(static_cast<std::size_t>(cluster.distribution)));
  if (cluster.distribution == Distribution::lognormal) out.add("cluster.sigma", cluster.shape);
  if (cluster.distribution == Distribution::pareto) out.add("cluster.tail-index", cluster.shape);
  out.add("cluster.jitter", cluster.jitter);
  if (!cluster.speeds.empty()) out.add("cluster.speeds", cluster.speeds);
  out.add("cluster.straggler-chance", cluster.straggler_chance);
  if (cluster.straggler_chance > 0) {
    out.add("cluster.straggler-slowdown", cluster.straggler_slowdown);
    out.add("cluster.straggler-seconds", cluster.straggler_seconds);
  }
  for (const auto& [worker, from, until] : cluster.pauses)
    out.add_item("cluster.pause", fmt::format("{}@{}..{}", worker, from, until));
  for (const auto& [worker, from, until] : cluster.absences) {
    std::string item = fmt::format("{}@{}", worker, from > 0 ? from : until);
    if (from > 0 && until != never) item += fmt::format("..{}", until);
    out.add_item(from > 0 ? "cluster.crash" : "cluster.join", item);
  }
  out.add_unless(0.0, "cluster.latency", cluster.latency_seconds);
  out.add_unless(never, "cluster.bandwidth", cluster.bytes_per_second);
  out.add_unless(0.0, "cluster.server-time", cluster.server_seconds);
  if (cluster.processor_sharing) out.add("cluster.server-queue", "shared");
  out.add_unless(0, "cluster.cores", cluster.cores);
  out.add_any("cluster.upload", cluster.upload);
  out.add_any("cluster.download", cluster.download);
  out.add_unless(0.0, "cluster.flops", cluster.flops);
  out.add_unless(0, "cluster.server-region", cluster.server_region);
  if (!cluster.regions.empty())
    out.add("cluster.regions", std::vector<double>(cluster.regions.begin(), cluster.regions.end()));
  if (cluster.routes.empty()) return;
  std::vector<double> delays;
  std::vector<double> bandwidths;
  for (const Route& route : cluster.routes | std::views::join) {
    delays.push_back(route.latency_seconds);
    if (route.bytes_per_second != never) bandwidths.push_back(route.bytes_per_second);
  }
  out.add("cluster.delays", delays);
  if (!bandwidths.empty()) out.add("cluster.bandwidths", bandwidths);
}

}  // namespace

RunSpec completed(RunSpec spec) {
  check_parts(spec);
  check_method(spec);
  check_schedule(spec.optimizer.schedule);
  check_budget_and_data(spec);
  check_cluster(spec);
  RuleSpec& rule = spec.rule;
  OptimizerSpec& optimizer = spec.optimizer;
  rule.settings = with_defaults(rule.settings, rule.info.settings, "rule " + rule.info.name);
  optimizer.settings =
      with_defaults(optimizer.settings, optimizer.info.settings, optimizer.info.name);
  if (const std::string& name = rule.info.defaults.compression;
      !name.empty() && !spec.compression.object) {
    const CompressorInfo& info = compressor(name);
    spec.compression = {
        .object = info.make(Settings::defaults(info.settings, {{"feedback", false}})),
        .fingerprint = code_hash("compression:" + name),
        .error_feedback = false};
  }
  spec.cluster.seed = spec.seed;
  if (spec.real_clock) spec.cluster.make_speeds_relative();
  return spec;
}

Settings settings_of(const RunSpec& spec) {
  Describer out;
  const bool has_examples = spec.objective.object->info().examples > 0;
  out.settings.set(has_examples ? "model.name" : "problem", spec.objective.name);
  out.add_component("rule", spec.rule.info.name, spec.rule.settings);
  out.add_any("window", spec.rule.window);
  out.add_any("local-epochs", spec.rule.local_epochs);
  out.add("workers", spec.workers);
  describe_population(out, spec.population);
  out.add("seed", spec.seed);
  describe_optimizer(out, spec.optimizer);
  describe_budget(out, spec.budget, has_examples);
  if (has_examples) describe_data(out, spec.data);
  describe_cluster(out, spec.cluster);
  out.add_any("eval-every", spec.evaluation.samples);
  out.add_unless(0.0, "eval-seconds", spec.evaluation.seconds);
  out.add_any("eval-target", spec.evaluation.target);
  out.add_unless(std::int64_t{1}, "accumulate", spec.data.accumulate);
  out.add_unless(std::int64_t{0}, "schedule.warmup-steps", spec.optimizer.warmup_steps);
  out.add("log-every", spec.evaluation.log_every);
  if (spec.compression.object)
    out.settings.set("compression.feedback", spec.compression.error_feedback);
  if (spec.compression.feedback_decay != 1)
    out.settings.set("compression.decay", spec.compression.feedback_decay);
  describe_robustness(out.settings, spec.robustness);
  out.add("clock", spec.real_clock ? "real" : "sim");
  out.add("servers", spec.servers);
  if (spec.takeover) out.add("on-failure", "continue");
  out.add_unless(true, "deterministic", spec.devices.deterministic);
  return std::move(out.settings);
}

Attributes input_hashes(const RunSpec& spec) {
  Attributes hashes{{"data_hash", hash_tensors({})},
                    {"model_hash", hash_bytes(spec.objective.fingerprint)}};
  std::string timing;
  for (const auto& trace : spec.cluster.traces) {
    timing += ';';
    for (const auto& [busy, slowed] : trace) timing += fmt::format("{}+{},", busy, slowed);
  }
  if (!timing.empty()) hashes["cluster_hash"] = hash_bytes(timing);
  return hashes;
}

}  // namespace parasol
