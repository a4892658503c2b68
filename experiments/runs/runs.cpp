#include "experiments/runs/runs.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "data/files/checkpoint_file.hpp"
#include "data/runfile/run_reader.hpp"
#include "experiments/config/device_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/migration/stored_config.hpp"
#include "experiments/migration/stored_direction.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "experiments/runs/init_split.hpp"
#include "experiments/runs/provenance.hpp"
#include "experiments/runs/replacement.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

void check_named_files_stay(const Settings& settings, const fs::path& out) {
  for (const char* name : {"cluster.from", "init", "data.name", "model.name"}) {
    if (settings.has(name)) check_not_replaced(settings.text(name), name, out);
  }
}

/// The run's own settings with `changes` on top.
Settings changed_settings(const RunReader& run, const RawConfig& changes,
                          const std::vector<std::string>& allowed) {
  RawConfig given = stored_config(run, changes);
  if (available_cores() < run.number("cores") &&
      parse_integer(given["threads"]) > available_cores()) {
    given.erase("threads");
  }
  // Addresses belong to one start of the run, and a replay needs no nodes.
  std::erase_if(given, [](const auto& entry) { return is_about_contact(entry.first); });
  // Whoever replays a run has not asked to send it anywhere.
  if (std::ranges::count(allowed, "log") == 0) given.erase("log");
  if (changes.contains("nodes") || std::ranges::count(allowed, "local-nodes") == 0)
    given.erase("local-nodes");
  if (changes.contains("eval-every") || changes.contains("eval-seconds")) {
    given.erase("eval-every");
    given.erase("eval-seconds");
    if (given.erase("eval-target") > 0 && !given.contains("target")) given.erase("target-set");
  }
  if (changes.contains("devices")) change_devices(given, changes.at("devices"));
  for (const auto& [name, text] : changes) {
    if (std::ranges::count(allowed, name) == 0) {
      throw InputError("{} is fixed by {}: remove it, or start a new run (you may set {})", name,
                       run.path().string(), fmt::join(allowed, ", "));
    }
    if (names_part(name) && given[name] != text) {
      throw InputError("the run's {} is {}, and not {}: give the original, or start a new run",
                       name.substr(0, name.find('.')), given[name].empty() ? "none" : given[name],
                       text);
    }
    given[name] = text;
  }
  return resolve(std::move(given));
}

/// For reading only: the GPUs that it had need not be here.
Settings stored_settings(const RunReader& run, const Settings& now) {
  RawConfig changes{{"devices", "cpu"}, {"precision", "float32"}};
  // Nor need its task be where it was.
  if (now.has("task")) changes["task"] = now.text("task");
  return changed_settings(run, changes, {"devices", "precision", "task"});
}

/// Whether any budget is raised. Throws if one is lowered or new.
bool raises_budget(const RunReader& run, const Settings& before, const Settings& after) {
  bool raised = false;
  for (const std::string name : budget_settings) {
    if (!after.has(name)) continue;
    if (!before.has(name)) {
      throw InputError("the run had no {}, and a resume can only raise a budget: remove it", name);
    }
    const bool lower_is_more = name == "target" && !stored_higher_is_better(run);
    const double gain = (after.real(name) - before.real(name)) * (lower_is_more ? -1 : 1);
    if (gain < 0) {
      throw InputError("{} was {}, and a resume can only raise a budget: ask for more", name,
                       before.real(name));
    }
    raised = raised || gain > 0;
  }
  return raised;
}

/// In fewer processes a run has other timing and staleness, so that is for the user to choose.
void check_nodes_are_named(const RunReader& run, const RawConfig& changes) {
  const RawConfig stored = stored_config(run);
  if (!stored.contains("nodes") || changes.contains("nodes") || changes.contains("local-nodes"))
    return;
  throw InputError(
      "{} had other nodes: resume it under a launcher or with --listen HOST:PORT --nodes {}, or "
      "give --nodes 0 to go on in this process alone",
      run.path().string(), stored.at("nodes"));
}

void check_rate_lasts(const Training& training) {
  const double samples = planned_samples(training);
  if (training.schedule.ends_at_zero() && samples != never &&
      samples > static_cast<double>(training.schedule.horizon)) {
    throw InputError(
        "the schedule reaches a rate of 0 at {} samples, so a larger budget would learn nothing: "
        "start a new run",
        training.schedule.horizon);
  }
}

/// With the same budget it stays the run that its sweep knows. If other code or threads go on with
/// it, it must pass neither for the old run nor for a new one.
std::string identity_on_resuming(const RunReader& run, const Attributes& now) {
  std::string identity = run.text("identity");
  if (!run.has_attribute("deciding") || Attribute(run.text("deciding")) == now.at("deciding"))
    return identity;
  return hash_text(identity + std::get<std::string>(now.at("identity")));
}

}  // namespace

std::vector<std::string> resume_settings() {
  std::vector<std::string> names(budget_settings.begin(), budget_settings.end());
  names.insert(names.end(), {"task", "data.name", "model.name", "init", "plugin", "rule.name",
                             "compression.name", "aggregator.name", "attack.name", "cluster.from",
                             "threads", "devices", "server-device", "checkpoint-every",
                             "keep-checkpoint", "quiet", "client.memory", "name", "log"});
  for (const Setting& setting : node_group().settings) {
    if (is_about_contact(setting.name) || setting.name == "local-nodes")
      names.push_back(setting.name);
  }
  return names;
}

std::vector<std::string> replay_settings() {
  return {"eval-every",      "eval-seconds",  "eval-train", "log-every", "task",
          "data.name",       "model.name",    "init",       "plugin",    "threads",
          "devices",         "server-device", "quiet",      "rule.name", "compression.name",
          "aggregator.name", "attack.name"};
}

PreparedRun prepare_run(RawConfig given, const RunOutput& output, Inputs inputs) {
  Settings settings = resolve(std::move(given));
  check_output(output);
  check_named_files_stay(settings, output.path);
  Experiment experiment = build_experiment(std::move(settings), inputs);
  check_init_split(experiment.settings, inputs);
  return locked(prepare(std::move(experiment), output.path), output);
}

PreparedRun prepare_restart(RawConfig given, const fs::path& path, Inputs inputs) {
  PreparedRun run = prepare_run(std::move(given), {.path = path, .force = true}, std::move(inputs));
  run.earlier_file = place_for_unfinished(run.launch.out);
  return run;
}

std::variant<PreparedRun, AlreadyEnded> prepare_resume(const fs::path& run,
                                                       const RawConfig& changes, Inputs inputs) {
  const fs::path path = followed(RunReader(run).path());
  auto lock = lock_for_resuming(path);
  // Opened again, since the file may have been replaced while we waited for the lock.
  const RunReader file(path);
  if (file.has_attribute("replay_of")) {
    throw InputError("{} is a replay: replay the original again instead", run.string());
  }
  Settings settings = changed_settings(file, changes, resume_settings());
  const Settings original = stored_settings(file, settings);
  const bool raised = raises_budget(file, original, settings);
  const bool has_checkpoint = fs::exists(checkpoint_path(path));
  const std::string status = file.text("status");
  // A kill can fall between publishing the ended file and deleting its checkpoint.
  if (status == name_of(Status::diverged)) {
    remove_checkpoint(path);
    return AlreadyEnded{{.status = Status::diverged, .reason = file.text("reason")}};
  }
  if (status == name_of(Status::finished) && !raised) {
    if (!original.flag("keep-checkpoint")) remove_checkpoint(path);
    return AlreadyEnded{{.status = Status::finished, .reason = file.text("reason")}};
  }
  if (status == name_of(Status::finished) && !has_checkpoint) {
    throw InputError("{} finished and kept no checkpoint: run it again with --keep-checkpoint",
                     run.string());
  }

  check_nodes_are_named(file, changes);
  Experiment experiment = build_experiment(std::move(settings), inputs);
  check_same_inputs(file, experiment);
  if (raised) check_rate_lasts(experiment.training);
  PreparedRun prepared = prepare(std::move(experiment), path);
  Attributes& attributes = prepared.launch.attributes;
  if (!raised && file.has_attribute("identity"))
    attributes["identity"] = identity_on_resuming(file, attributes);
  continue_from(prepared, file);
  prepared.lock = std::move(lock);
  return prepared;
}

PreparedRun prepare_replay(const fs::path& original, const RawConfig& changes,
                           const RunOutput& output) {
  const RunReader file(original);
  check_original_stays(original, output.path);
  Settings settings = changed_settings(file, changes, replay_settings());
  check_named_files_stay(settings, output.path);
  check_output(output);
  Inputs inputs;
  Experiment experiment = build_experiment(std::move(settings), inputs, Timing::logged);
  check_same_inputs(file, experiment);
  // The measured step times decided the order that is replayed.
  if (file.has_attribute("cluster_hash"))
    experiment.hashes["cluster_hash"] = file.text("cluster_hash");

  const std::int64_t log_every = stored_settings(file, experiment.settings).integer("log-every");
  return prepare_to_replay(std::move(experiment), file, log_every, output);
}

}  // namespace parasol
