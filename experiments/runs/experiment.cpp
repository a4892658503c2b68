#include "experiments/runs/experiment.hpp"

#include <cmath>

#include "experiments/config/rule_settings.hpp"
#include "experiments/runs/gpu_memory.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "experiments/runs/settings_to_spec.hpp"
#include "experiments/spec/code_hash.hpp"
#include "experiments/spec/description.hpp"
#include "experiments/spec/lone_examples.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

/// Of the parts of Parasol that the run uses.
void add_code_hashes(Attributes& hashes, const RunSpec& spec) {
  hashes["rule_hash"] = spec.rule.fingerprint;
  hashes["optimizer_hash"] = spec.optimizer.fingerprint;
  if (spec.compression.object) hashes["compression_hash"] = spec.compression.fingerprint;
  for (const auto& [name, hash] : robustness_hashes(spec.robustness)) hashes[name] = hash;
  hashes.try_emplace("model_code_hash", code_hash("models"));
  hashes["simulator_hash"] = code_hash(spec.real_clock ? "clock:real" : "clock:sim");
  hashes["engine_hash"] = code_hash("engine");
}

/// What planning has decided must hold in a resume too, whose budget may be larger.
void note_derived_settings(Settings& settings, const Training& training) {
  if (training.local_epochs > 0) {
    settings.set("local-epochs", training.local_epochs);
  } else {
    settings.set("window", training.window);
  }
  if (takes_reset(training.rule_info)) settings.set("optimizer.reset", training.reset_optimizer);
  if (training.discards_short_round) settings.set("last-round", "discard");
  if (training.schedule.horizon > 0) settings.set("schedule.samples", training.schedule.horizon);
}

void check_moments_last(Experiment& experiment) {
  if (!experiment.training.reset_optimizer || experiment.training.window > 1) return;
  const Settings& settings = experiment.settings;
  const char* remedy = experiment.training.has_clients()
                           ? "give more local-epochs, or a smaller batch-size"
                           : "give a longer window, or --optimizer.reset false";
  if (settings.text("optimizer.name") != "sgd") {
    experiment.warnings.push_back(
        fmt::format("each step of {} is its first, as its moments are reset: {}",
                    settings.text("optimizer.name"), remedy));
  } else if (settings.real_or("optimizer.momentum", 0) > 0) {
    throw InputError("optimizer.momentum has no effect, as each step resets it: {}", remedy);
  }
}

void plan(Experiment& experiment, const RunSpec& spec, Timing timing) {
  Training& training = experiment.training = plan_training(spec);
  experiment.cluster = timed_cluster(spec);
  note_derived_settings(experiment.settings, training);
  add_code_hashes(experiment.hashes, spec);
  if (spec.rule.window > training.window) {
    experiment.warnings.push_back(
        fmt::format("window {} is more than a worker's share of the budget, so it is {}",
                    *spec.rule.window, training.window));
  }
  if (spec.rule.local_epochs > training.local_epochs) {
    experiment.warnings.push_back(
        fmt::format("local-epochs {} is more than the budget holds, so it is {:.3g}",
                    *spec.rule.local_epochs, training.local_epochs));
  }
  if (const auto warning = warn_of_single_examples(training.batches))
    experiment.warnings.push_back(*warning);
  if (const RobustnessSpec& robust = spec.robustness;
      robust.aggregator && !robust.f && robust.faulty == 0 &&
      (robust.aggregator->name == "trimmed-mean" || robust.first == PreAggregation::mixing)) {
    experiment.warnings.emplace_back(
        "no worker is faulty, so f is 0 and the aggregate is the mean: give aggregator.f");
  }
  check_moments_last(experiment);
  check_memory(experiment);
  training.reword_failure = explain_full_gpus(experiment);
  const bool must_repeat = timing == Timing::logged || !spec.real_clock;
  if (must_repeat && training.devices.uses_gpus() && !training.devices.deterministic) {
    experiment.warnings.emplace_back("on GPUs, a run that is not deterministic may not repeat");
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
}

}  // namespace

Experiment build_experiment(Settings settings, Inputs& inputs, Timing timing) {
  const MathsScope maths;
  Experiment experiment;
  experiment.settings = std::move(settings);
  plan(experiment, spec_from_settings(experiment, inputs, timing), timing);
  return experiment;
}

Experiment build_experiment(const RunSpec& given, const Settings& operational, Timing timing) {
  const MathsScope maths;
  const RunSpec spec = completed(given);
  Experiment experiment;
  experiment.settings = settings_of(spec);
  for (const auto& [name, value] : operational.values()) experiment.settings.set(name, value);
  experiment.hashes = input_hashes(spec);
  plan(experiment, spec, timing);
  return experiment;
}

}  // namespace parasol
