#include "experiments/spec/run_spec.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "experiments/config/declarations.hpp"
#include "experiments/config/rule_settings.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "experiments/spec/accumulation.hpp"
#include "experiments/spec/batches.hpp"
#include "experiments/spec/budget.hpp"
#include "experiments/spec/code_hash.hpp"
#include "experiments/spec/population.hpp"
#include "optimizers/compression/contraction.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// The rule, the optimizer and the compressor. Returns what fits the rule to the run.
std::function<void(const RunFacts&)> add_method(Training& training, const RunSpec& spec) {
  const RuleInfo& rule = training.rule_info = spec.rule.info;
  Settings own = spec.rule.settings;
  own.set("workers", std::int64_t{spec.workers});
  const std::shared_ptr<Rule> made = rule.make(own);
  training.rule = made;
  const std::shared_ptr<Peer> peer = rule.make_peer ? rule.make_peer(own) : nullptr;
  training.peer = peer;

  const OptimizerInfo& info = spec.optimizer.info;
  const Settings settings = Settings::defaults(info.settings, spec.optimizer.settings.values());
  auto optimizer = info.make(settings);
  optimizer->set_clipping(spec.optimizer.clipping);
  optimizer->fit_to(training.objective->info());
  training.optimizer = std::move(optimizer);
  training.reset_optimizer = spec.optimizer.reset.value_or(
      takes_reset(rule) && (rule.defaults.reset || spec.population.clients > 0));
  if (rule.optimizer_use == OptimizerUse::none)
    training.weight_decay = settings.real("weight-decay");

  training.compressor = spec.compression.object;
  if (training.compressor) spec.compression.object->fit_to(training.layers);
  training.error_feedback =
      spec.compression.error_feedback && rule.compression_use == CompressionUse::usual;
  training.feedback_decay = spec.compression.feedback_decay;
  if (training.compressor && rule.compression_use == CompressionUse::none)
    throw InputError("rule {} has messages of its own: remove compression", rule.name);
  return [made, peer](const RunFacts& run) { peer ? peer->fit_to(run) : made->fit_to(run); };
}

RunFacts facts_of(const Training& training, const RunSpec& spec) {
  Cluster cluster = spec.cluster;
  const auto workers = static_cast<std::size_t>(training.workers());
  cluster.make_speeds_relative();
  cluster.speeds.resize(workers, 1);
  cluster.regions.resize(workers);
  const auto& compressor = training.compressor;
  RunFacts facts{
      .workers = training.workers(),
      .window = training.window,
      .layers = training.layers,
      .speeds = std::move(cluster.speeds),
      .regions = std::move(cluster.regions),
      .resets_optimizer = training.reset_optimizer,
      .compression_variance = compressor ? compressor->variance(training.layers.weights()) : 0,
      .clients = training.batches.clients,
      .optimizer = spec.optimizer.info.name,
      .optimizer_settings =
          Settings::defaults(spec.optimizer.info.settings, spec.optimizer.settings.values())};
  for (const Interval& absence : cluster.absences) facts.absent.push_back(absence.worker);
  if (training.peer && compressor) {
    const auto type = training.objective->info().analytic ? at::kDouble : at::kFloat;
    facts.compression_quality = contraction_of(*compressor, training.layers.weights(), type);
  }
  return facts;
}

void add_schedule(Training& training, const OptimizerSpec& optimizer) {
  using Shape = Schedule::Shape;
  Schedule& schedule = training.schedule = optimizer.schedule;
  const StepsInSamples steps(training);
  if (optimizer.warmup_steps > 0) schedule.warmup = steps.samples_in(optimizer.warmup_steps);
  if (optimizer.share_at_step) {
    schedule.share = [steps, share = optimizer.share_at_step](std::int64_t samples) {
      return share(steps.steps_in(samples));
    };
  }
  training.equal_pace =
      optimizer.equal_pace.value_or(schedule.shape == Shape::constant && schedule.warmup == 0);
  if (schedule.shape != Shape::linear && schedule.shape != Shape::cosine) return;
  if (schedule.horizon == 0) {
    const double horizon = planned_samples(training);
    if (horizon > declaration("schedule.samples").high) {
      throw InputError("this budget does not tell schedule {} where to end: add --schedule.samples",
                       Schedule::shape_names.at(static_cast<std::size_t>(schedule.shape)));
    }
    schedule.horizon = static_cast<std::int64_t>(horizon);
  }
  if (schedule.horizon <= schedule.warmup) {
    throw InputError("schedule.warmup is {} samples, but the decay ends at {}: shorten the warm-up",
                     schedule.warmup, schedule.horizon);
  }
}

void add_evaluation(Training& training, const EvaluationSpec& evaluation) {
  if (evaluation.samples || evaluation.seconds > 0) {
    training.eval_samples = evaluation.samples.value_or(0);
    training.eval_seconds = evaluation.seconds;
  } else {
    training.eval_schedule.emplace(training.objective->info(), training.workers(),
                                   training.mean_batch, training.footprint().members);
    training.eval_target = evaluation.target ? evaluation.target : training.budget.target;
  }
  if (training.objective->info().noisy) training.explosion *= training.explosion;
  training.log_every = evaluation.log_every;
}

void add_cluster(Training& training, const Cluster& cluster) {
  training.pauses = cluster.pauses;
  training.has_absences = !cluster.absences.empty();
  if (!cluster.regions.empty()) training.regions = std::ranges::max(cluster.regions) + 1;
  if (const auto& speeds = cluster.speeds; !speeds.empty()) {
    const double mean = std::reduce(speeds.begin(), speeds.end()) / training.workers();
    for (const double speed : speeds) training.relative_speeds.push_back(speed / mean);
  }
  if (training.rule->may_end_windows() && cluster.cores > 0) {
    throw InputError(
        "rule {} may end a window early, so it cannot book one of cluster.cores: remove that, and "
        "give cluster.from a CSV rather than a run",
        training.rule_info.name);
  }
}

void check_shards(const Training& training, const OptimizerSpec& optimizer) {
  const RuleInfo& rule = training.rule_info;
  if (training.peer) throw InputError("rule {} has no server: remove servers", rule.name);
  if (!rule.needs_whole_vector.empty()) {
    throw InputError("rule {} cannot be sharded, since {}: remove servers", rule.name,
                     rule.needs_whole_vector);
  }
  const bool clips_norm = optimizer.clipping.norm > 0;
  if (rule.optimizer_use == OptimizerUse::on_server &&
      (clips_norm || !training.optimizer->elementwise())) {
    throw InputError(
        "rule {} applies {} on the server, which needs the whole vector: remove servers", rule.name,
        clips_norm ? "clip-norm" : optimizer.info.name);
  }
  if (const auto weights = training.objective->info().parameters; training.servers > weights) {
    throw InputError("{0} servers cannot share {1} weights: use at most {1}", training.servers,
                     weights);
  }
}

void check_peers(const Training& training, const RunSpec& spec) {
  const Cluster& cluster = spec.cluster;
  const RuleInfo& info = training.rule_info;
  const std::string& rule = info.name;
  training.peer->check(training.workers());
  if (cluster.server_seconds > 0)
    throw InputError("rule {} has no server: remove cluster.server-time", rule);
  if (!cluster.absences.empty() && !info.peer_takes_crashes) {
    throw InputError("rule {} has a fixed set of peers: remove cluster.{}", rule,
                     cluster.absent_at_start().empty() ? "crash" : "join");
  }
  if (cluster.upload || cluster.download)
    throw InputError("rule {} has no server: give cluster.bandwidth for both directions", rule);
  if (spec.takeover)
    throw InputError("under rule {}, each peer keeps to its own data: remove on-failure", rule);
  if (training.compressor && info.compression_use != CompressionUse::tracked)
    throw InputError("rule {} does not pack its messages: remove compression", rule);
}

}  // namespace

RuleSpec registered_rule(const std::string& name, Settings::Map settings) {
  const RuleInfo& info =
      registered_rules().at(unaliased(to_text(declaration("rule.name").parse(name))));
  const PythonPart* python = python_part(rule_part, info.name);
  const auto from_plugin = python ? python->fingerprint : plugin_hash(info.file);
  return {.info = info,
          .fingerprint = from_plugin ? *from_plugin : code_hash(info.file),
          .settings = Settings(std::move(settings))};
}

OptimizerSpec built_in_optimizer(const std::string& name, double lr, Settings::Map settings) {
  if (name == "task") throw InputError("no built-in optimizer is called task: choose another");
  const OptimizerInfo& info = local_optimizer(to_text(declaration("optimizer.name").parse(name)));
  return {.info = info,
          .fingerprint = code_hash("optimizer:" + info.name),
          .schedule = {.lr = lr},
          .settings = Settings(std::move(settings))};
}

Cluster timed_cluster(const RunSpec& spec) {
  Cluster cluster = spec.cluster;
  if (cluster.flops == 0) return cluster;
  const double operations = spec.objective.object->info().operations_per_pass;
  if (operations == 0) {
    throw InputError(
        "the operations of {} are not counted: give cluster.step-time, and no cluster.flops",
        spec.objective.name);
  }
  // A multiply-add is two operations, and the backward pass costs twice the forward one.
  const auto examples = static_cast<double>(spec.data.batch_size * spec.data.accumulate);
  cluster.step_seconds = 6 * operations * examples / cluster.flops;
  return cluster;
}

Training plan_training(const RunSpec& spec) {
  Training training;
  training.objective = with_accumulation(spec.objective.object, spec.data);
  const ObjectiveInfo& info = training.objective->info();
  training.layers = {info.shapes, info.names, info.parameters};
  const auto fit_rule = add_method(training, spec);
  add_population(training, spec);
  add_batches(training, spec);
  add_budget(training, spec);
  if (training.peer) check_peers(training, spec);
  fit_rule(facts_of(training, spec));
  add_schedule(training, spec.optimizer);
  add_evaluation(training, spec.evaluation);
  training.devices = spec.devices;
  training.servers = spec.servers;
  training.takeover = spec.takeover;
  if (training.servers > 1) check_shards(training, spec.optimizer);
  add_cluster(training, spec.cluster);
  add_robustness(training, spec.robustness);
  return training;
}

}  // namespace parasol
