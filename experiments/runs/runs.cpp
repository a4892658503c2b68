#include "experiments/runs/runs.hpp"

#include <algorithm>
#include <set>

#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "data/files/checkpoint_file.hpp"
#include "data/runfile/run_reader.hpp"
#include "experiments/config/device_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/migration/stored_config.hpp"
#include "experiments/nodes/hosting.hpp"
#include "experiments/runs/card_memory.hpp"
#include "experiments/runs/identity.hpp"
#include "experiments/runs/init_split.hpp"
#include "experiments/runs/provenance.hpp"
#include "experiments/runs/replacement.hpp"
#include "experiments/runs/run_facts.hpp"
#include "experiments/runs/trained_model.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

void check_output(const RunOutput& output) {
  const std::string name = output.path.string();
  std::error_code ignored;
  const auto found = fs::status(output.path, ignored);
  if (!output.path.has_filename() || (fs::exists(found) && !fs::is_regular_file(found))) {
    throw InputError("--out '{}' is not a file's name: give one such as run.h5", name);
  }
  if (fs::exists(found) && !output.force) {
    const bool resumable = fs::exists(checkpoint_path(output.path), ignored);
    throw InputError("{} exists: choose another name, or add --force to replace it{}", name,
                     resumable ? " ('parasol resume' continues it)" : "");
  }
  if (fs::exists(replaced_path(output.path), ignored) && !output.force) {
    throw InputError("{} holds an earlier result: move it, or add --force to replace it",
                     replaced_path(output.path).string());
  }
  const fs::path folder = output.path.parent_path();
  if (!folder.empty() && !fs::is_directory(folder, ignored)) {
    throw InputError("cannot write {}: create the folder {} first", name, folder.string());
  }
}

/// Publishing renames onto the path, which would replace a link instead of what it points to.
fs::path followed(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored) && fs::exists(path, ignored) ? fs::canonical(path) : path;
}

void check_named_files_stay(const Settings& settings, const fs::path& out) {
  for (const char* name : {"cluster.from", "init", "data.name", "model.name"}) {
    if (settings.has(name)) check_not_replaced(settings.text(name), name, out);
  }
}

/// Also the files in a folder of data, and plug-ins.
void check_inputs_stay(const Experiment& experiment, const fs::path& out) {
  for (const auto& [name, files] : experiment.files) {
    for (const fs::path& file : files) check_not_replaced(file, name, out);
  }
}

/// The kinds of card that it uses; empty on the processor.
std::string cards_of(const Experiment& experiment) {
  std::set<std::string> names;
  for (const CardInfo& card : experiment.training.devices.cards) names.insert(card.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

PreparedRun prepare(Experiment experiment, const fs::path& out) {
  Settings stored = experiment.settings;
  stored.erase("quiet");
  stored.erase("token");
  PreparedRun run;
  Launch& launch = run.launch;
  launch.out = followed(out);
  launch.run_id = new_run_id();
  launch.attributes = provenance();
  launch.attributes.insert(experiment.hashes.begin(), experiment.hashes.end());
  if (const auto cards = cards_of(experiment); !cards.empty()) launch.attributes["cards"] = cards;
  launch.attributes["config"] = to_toml(stored);
  launch.attributes.merge(run_facts(experiment));
  launch.attributes["warnings"] = fmt::format("{}", fmt::join(experiment.warnings, "\n"));
  launch.real_clock = stored.text("clock") == "real";
  launch.cluster = experiment.cluster;
  launch.threads = static_cast<int>(stored.integer("threads"));
  launch.checkpoint_seconds = stored.real("checkpoint-every");
  launch.keep_checkpoint = stored.flag("keep-checkpoint");
  if (across_nodes(experiment.settings)) run.hosting = std::make_shared<Hosting>(experiment);
  run.experiment = std::move(experiment);
  return run;
}

PreparedRun locked(PreparedRun run, const RunOutput& output) {
  check_inputs_stay(run.experiment, output.path);
  run.lock = std::make_unique<RunLock>(run.launch.out);
  // Another process may have made the file while we loaded the data.
  check_output(output);
  run.earlier_file = place_for_replaced(run.launch.out);
  return run;
}

/// The run's own settings with `changes` on top.
Settings changed_settings(const RunReader& run, const Given& changes,
                          const std::vector<std::string>& allowed) {
  Given given = stored_config(run, changes);
  if (available_cores() < run.number("cores") &&
      parse_integer(given["threads"]) > available_cores()) {
    given.erase("threads");
  }
  // Addresses belong to one start of the run, and a replay needs no nodes.
  std::erase_if(given, [](const auto& entry) { return is_about_contact(entry.first); });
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
    given[name] = text;
  }
  return resolve(std::move(given));
}

/// For reading only: the cards that it had need not be here.
Settings stored_settings(const RunReader& run) {
  return changed_settings(run, {{"devices", "cpu"}, {"precision", "float32"}},
                          {"devices", "precision"});
}

void check_same_inputs(const RunReader& run, Experiment& experiment) {
  static const std::map<std::string, std::string> fixes{
      {"data_hash", "the data differ from those of {}: point --data at the original files"},
      {"model_hash",
       "the model differs from that of {}: give its --model, or use the build that made it"},
      {"init_hash", "the starting weights differ from those of {}: give --init the original"},
      {"cluster_hash", "the step times differ from those of {}: give --cluster.from the original"}};
  for (const char* name : {"data_hash", "model_hash", "init_hash", "cluster_hash"}) {
    const auto hash = experiment.hashes.find(name);
    if (hash != experiment.hashes.end() &&
        (!run.has_attribute(name) || Attribute(run.text(name)) != hash->second)) {
      throw InputError(fmt::runtime(fixes.at(name)), run.path().string());
    }
  }
  if (run.has_attribute("rule_hash") &&
      Attribute(run.text("rule_hash")) != experiment.hashes.at("rule_hash")) {
    experiment.warnings.push_back(
        fmt::format("the rule's code has changed since {} was made", run.path().string()));
  }
  const Attributes here = provenance();
  const auto differs = [&](const char* name) { return Attribute(run.text(name)) != here.at(name); };
  if (differs("build_hash") || differs("libtorch_version") || differs("hardware") ||
      (run.has_attribute("cards") ? run.text("cards") : "") != cards_of(experiment)) {
    experiment.warnings.push_back(
        fmt::format("{} was made by another build or on another processor: bits may differ",
                    run.path().string()));
  }
}

/// Whether any budget is raised. Throws if one is lowered or new.
bool raises_budget(const RunReader& run, const Settings& before, const Settings& after) {
  bool raised = false;
  for (const std::string name : budget_settings) {
    if (!after.has(name)) continue;
    if (!before.has(name)) {
      throw InputError("the run had no {}, and a resume can only raise a budget: remove it", name);
    }
    const bool lower_is_more = name == "target" && target_is_an_upper_bound(run);
    const double gain = (after.real(name) - before.real(name)) * (lower_is_more ? -1 : 1);
    if (gain < 0) {
      throw InputError("{} was {}, and a resume can only raise a budget: ask for more", name,
                       before.real(name));
    }
    raised = raised || gain > 0;
  }
  return raised;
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

Checkpoint load_matching_checkpoint(const RunReader& run, const fs::path& path) {
  Checkpoint checkpoint = load_checkpoint(path);
  if (checkpoint.run_id != run.text("run_id")) {
    throw InputError("the checkpoint {} belongs to another run: delete it to start over",
                     path.string());
  }
  for (const auto& [group, rows] : checkpoint.rows) {
    for (const auto& column : run.datasets(group)) {
      if (run.rows(column) < rows) {
        throw InputError("{} is older than its checkpoint: restore the newer file, or delete {}",
                         run.path().string(), path.string());
      }
    }
  }
  return checkpoint;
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

void check_not_replaced(const fs::path& input, std::string_view name, const fs::path& out) {
  const fs::path run = followed(out);
  for (const fs::path& written : {run, replaced_path(run), checkpoint_path(run)}) {
    if (std::error_code ignored; fs::equivalent(input, written, ignored)) {
      throw InputError("--out would replace {}'s own file: choose another name",
                       name.substr(0, name.find(".name")));
    }
  }
}

Outcome PreparedRun::execute(const Observer& observer) {
  explain_full_cards(experiment);
  const fs::path out = launch.out;
  if (!earlier_file.empty()) copy_run(out, earlier_file);
  const auto tidy = c10::make_scope_exit([&] {
    remove_unneeded_copy(out, earlier_file);
    lock.reset();
  });
  Outcome outcome = hosting ? hosting->run(experiment, std::move(launch), observer)
                            : run_session(experiment.training, std::move(launch), observer);
  hosting.reset();
  if (!outcome.has_file) return outcome;
  if (const auto note = conclude_replacement(out)) outcome.warnings.push_back(*note);
  return outcome;
}

std::vector<std::string> resume_settings() {
  std::vector<std::string> names(budget_settings.begin(), budget_settings.end());
  names.insert(names.end(),
               {"data.name", "model.name", "init", "plugin", "cluster.from", "threads", "devices",
                "server-device", "checkpoint-every", "keep-checkpoint", "quiet"});
  for (const Setting& setting : node_group().settings) {
    if (is_about_contact(setting.name) || setting.name == "local-nodes")
      names.push_back(setting.name);
  }
  return names;
}

std::vector<std::string> replay_settings() {
  return {"eval-every", "eval-seconds", "eval-train", "log-every", "data.name",     "model.name",
          "init",       "plugin",       "threads",    "devices",   "server-device", "quiet"};
}

PreparedRun prepare_run(Given given, const RunOutput& output, Inputs inputs) {
  Settings settings = resolve(std::move(given));
  check_output(output);
  check_named_files_stay(settings, output.path);
  Experiment experiment = build_experiment(std::move(settings), inputs);
  check_init_split(experiment.settings, inputs);
  return locked(prepare(std::move(experiment), output.path), output);
}

PreparedRun prepare_restart(Given given, const fs::path& path, Inputs inputs) {
  PreparedRun run = prepare_run(std::move(given), {.path = path, .force = true}, std::move(inputs));
  run.earlier_file = place_for_unfinished(run.launch.out);
  return run;
}

std::variant<PreparedRun, AlreadyEnded> prepare_resume(const fs::path& run, const Given& changes,
                                                       Inputs inputs) {
  const fs::path path = followed(RunReader(run).path());
  auto lock = std::make_unique<RunLock>(path);
  // A kill may have fallen just as a run ended.
  conclude_replacement(path);
  // Opened again, since the file may have been replaced while we waited for the lock.
  const RunReader file(path);
  if (file.has_attribute("replay_of")) {
    throw InputError("{} is a replay: replay the original again instead", run.string());
  }
  Settings settings = changed_settings(file, changes, resume_settings());
  const Settings original = stored_settings(file);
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

  Experiment experiment = build_experiment(std::move(settings), inputs);
  check_same_inputs(file, experiment);
  if (raised) check_rate_lasts(experiment.training);
  if (!across_nodes(experiment.settings) && stored_config(file).contains("nodes")) {
    experiment.warnings.emplace_back(
        "the run had other nodes, and goes on in this process alone: --listen and --nodes bring "
        "them back");
  }
  PreparedRun prepared = prepare(std::move(experiment), path);
  Attributes& attributes = prepared.launch.attributes;
  if (!raised && file.has_attribute("identity"))
    attributes["identity"] = identity_on_resuming(file, attributes);
  if (status == name_of(Status::finished)) prepared.earlier_file = replaced_path(path);
  if (has_checkpoint) {
    prepared.launch.checkpoint = load_matching_checkpoint(file, checkpoint_path(path));
    prepared.launch.run_id = file.text("run_id");
    if (file.has_attribute("membership")) attributes["membership"] = file.text("membership");
  } else {
    prepared.earlier_file = place_for_unfinished(path);
    std::string note = run.string() + " has no checkpoint: starting over";
    if (!prepared.earlier_file.empty())
      note += ", and keeping what it holds as " + prepared.earlier_file.string();
    prepared.experiment.warnings.push_back(note);
  }
  prepared.lock = std::move(lock);
  return prepared;
}

PreparedRun prepare_replay(const fs::path& original, const Given& changes,
                           const RunOutput& output) {
  const RunReader file(original);
  if (std::error_code ignored; fs::equivalent(original, output.path, ignored)) {
    throw InputError("--out would replace the run that is being replayed: choose another name");
  }
  check_not_replaced(original, "the original", output.path);
  Settings settings = changed_settings(file, changes, replay_settings());
  check_named_files_stay(settings, output.path);
  check_output(output);
  Inputs inputs;
  Experiment experiment = build_experiment(std::move(settings), inputs, Timing::logged);
  check_same_inputs(file, experiment);
  // The measured step times decided the order that is replayed.
  if (file.has_attribute("cluster_hash"))
    experiment.hashes["cluster_hash"] = file.text("cluster_hash");

  OrderLog order =
      read_order_log(file, experiment.training.workers(), experiment.training.budget.length,
                     stored_settings(file).integer("log-every"));

  PreparedRun prepared = prepare(std::move(experiment), output.path);
  prepared.launch.order = std::move(order);
  prepared.launch.checkpoint_seconds = 0;
  prepared.launch.attributes["replay_of"] = file.text("run_id");
  return locked(std::move(prepared), output);
}

}  // namespace parasol
