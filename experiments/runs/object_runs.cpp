#include "experiments/runs/object_runs.hpp"

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "experiments/config/declarations.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/runs/identity.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

Experiment experiment_of(const RunSpec& spec, const RunOptions& options, Timing timing) {
  Settings operational;
  const auto set = [&](const char* name, const Value& value) {
    operational.set(name, declaration(name).parse(to_text(value)));
  };
  set("threads", options.threads == 0 ? available_cores() : options.threads);
  set("checkpoint-every", options.checkpoint_seconds);
  set("keep-checkpoint", false);
  return build_experiment(spec, operational, timing);
}

/// All that a resume or a replay must find unchanged. Parasol's own code only earns a warning.
std::string fingerprint_of(const Experiment& experiment) {
  Settings deciding = deciding_settings(experiment);
  for (const char* name : {"threads", "model_code_hash", "simulator_hash", "engine_hash"})
    deciding.erase(name);
  // An objective's name may look like a file's.
  if (experiment.settings.has("model.name"))
    deciding.set("model.name", experiment.settings.text("model.name"));
  return to_toml(deciding);
}

void check_same_spec(const RunReader& run, Experiment& experiment) {
  const std::string path = run.path().string();
  if (!run.has_attribute("spec"))
    throw InputError("{} was made from settings, and not from objects: use 'parasol'", path);
  const auto before = split(run.text("spec"), '\n');
  const auto now = split(fingerprint_of(experiment), '\n');
  if (const auto [was, is] = std::ranges::mismatch(before, now);
      was != before.end() || is != now.end()) {
    throw InputError("{} has {}, where this spec has {}: give the run's own", path,
                     was != before.end() ? *was : "nothing", is != now.end() ? *is : "nothing");
  }
  check_same_inputs(run, experiment);
}

Outcome execute(PreparedRun run, const RunOptions& options) {
  run.launch.attributes["spec"] = fingerprint_of(run.experiment);
  Outcome outcome = run.execute(options.observer);
  const auto& early = run.experiment.warnings;
  outcome.warnings.insert(outcome.warnings.begin(), early.begin(), early.end());
  return outcome;
}

}  // namespace

Outcome run_training(const RunSpec& spec, const RunOutput& output, const RunOptions& options) {
  check_output(output);
  Experiment experiment = experiment_of(spec, options, Timing::own);
  return execute(locked(prepare(std::move(experiment), output.path), output), options);
}

Outcome resume_training(const RunSpec& spec, const std::filesystem::path& run,
                        const RunOptions& options) {
  const std::filesystem::path path = followed(RunReader(run).path());
  auto lock = lock_for_resuming(path);
  const RunReader file(path);
  const std::string status = file.text("status");
  if (file.has_attribute("replay_of") || status == name_of(Status::finished) ||
      status == name_of(Status::diverged)) {
    throw InputError("{} {}: nothing is left to resume", run.string(),
                     file.has_attribute("replay_of") ? "is a replay" : "has " + status);
  }
  Experiment experiment = experiment_of(spec, options, Timing::own);
  check_same_spec(file, experiment);
  PreparedRun prepared = prepare(std::move(experiment), path);
  continue_from(prepared, file);
  prepared.lock = std::move(lock);
  return execute(std::move(prepared), options);
}

Outcome replay_training(const RunSpec& spec, const std::filesystem::path& original,
                        const RunOutput& output, const RunOptions& options) {
  const RunReader file(original);
  check_original_stays(original, output.path);
  check_output(output);
  Experiment experiment = experiment_of(spec, options, Timing::logged);
  check_same_spec(file, experiment);
  return execute(prepare_to_replay(std::move(experiment), file, spec.evaluation.log_every, output),
                 options);
}

}  // namespace parasol
