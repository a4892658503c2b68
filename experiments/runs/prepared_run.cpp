#include "experiments/runs/prepared_run.hpp"

#include <set>

#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

#include "data/files/checkpoint_file.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "experiments/runs/hosting.hpp"
#include "experiments/runs/partition_report.hpp"
#include "experiments/runs/provenance.hpp"
#include "experiments/runs/replacement.hpp"
#include "experiments/runs/run_facts.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// Also the files in a folder of data, and plug-ins.
void check_inputs_stay(const Experiment& experiment, const fs::path& out) {
  for (const auto& [name, files] : experiment.files) {
    for (const fs::path& file : files) check_not_replaced(file, name, out);
  }
}

/// The kinds of GPU that it uses; empty on the CPU.
std::string gpus_of(const Experiment& experiment) {
  std::set<std::string> names;
  for (const GpuInfo& gpu : experiment.training.devices.gpus) names.insert(gpu.name);
  return fmt::format("{}", fmt::join(names, ", "));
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

}  // namespace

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

fs::path followed(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored) && fs::exists(path, ignored) ? fs::canonical(path) : path;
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
  if (const auto gpus = gpus_of(experiment); !gpus.empty()) launch.attributes["cards"] = gpus;
  launch.attributes["config"] = to_toml(stored);
  launch.attributes.merge(run_facts(experiment));
  if (const auto& peer = experiment.training.peer; peer) {
    if (const auto gap = peer->spectral_gap()) launch.attributes["spectral_gap"] = *gap;
  }
  for (const auto& [name, text] : experiment.training.objective->attributes())
    launch.attributes[name] = text;
  launch.attributes["warnings"] = fmt::format("{}", fmt::join(experiment.warnings, "\n"));
  launch.fixed_tables = partition_tables(experiment.training);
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
  const MathsScope maths;
  const fs::path out = launch.out;
  if (!earlier_file.empty()) copy_run(out, earlier_file);
  const auto tidy = c10::make_scope_exit([&] {
    remove_unneeded_copy(out, earlier_file);
    lock.reset();
  });
  Outcome outcome = with_reworded_errors(experiment.training.reword_failure, [&] {
    return hosting ? hosting->run(experiment, std::move(launch), observer)
                   : run_session(experiment.training, std::move(launch), observer);
  });
  hosting.reset();
  if (!outcome.has_file) return outcome;
  if (const auto note = conclude_replacement(out)) outcome.warnings.push_back(*note);
  return outcome;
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
      if (experiment.settings.has("task") && name != std::string_view("cluster_hash")) {
        throw InputError(
            "this task and that of {} differ in their {}: give the original", run.path().string(),
            name == std::string_view("data_hash") ? "data or transforms"
                                                  : "model, loss, optimizer, schedule or metrics");
      }
      throw InputError(fmt::runtime(fixes.at(name)), run.path().string());
    }
  }
  for (const PartSetting& kind : part_settings) {
    const std::string hash = std::string(kind.table) + "_hash";
    if (experiment.settings.has(kind.file) &&
        Attribute(run.text(hash)) != experiment.hashes.at(hash)) {
      throw InputError("this {} and that of {} differ in their code: give the original", kind.table,
                       run.path().string());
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
      (run.has_attribute("cards") ? run.text("cards") : "") != gpus_of(experiment)) {
    experiment.warnings.push_back(fmt::format(
        "{} was made by another build or on another CPU: bits may differ", run.path().string()));
  }
}

std::unique_ptr<RunLock> lock_for_resuming(const fs::path& path) {
  auto lock = std::make_unique<RunLock>(path);
  // A kill may have fallen just as a run ended.
  conclude_replacement(path);
  return lock;
}

void continue_from(PreparedRun& prepared, const RunReader& file) {
  const fs::path& path = prepared.launch.out;
  if (file.text("status") == name_of(Status::finished)) prepared.earlier_file = replaced_path(path);
  if (fs::exists(checkpoint_path(path))) {
    prepared.launch.checkpoint = load_matching_checkpoint(file, checkpoint_path(path));
    prepared.launch.run_id = file.text("run_id");
    if (file.has_attribute("membership"))
      prepared.launch.attributes["membership"] = file.text("membership");
  } else {
    prepared.earlier_file = place_for_unfinished(path);
    std::string note = path.string() + " has no checkpoint: starting over";
    if (!prepared.earlier_file.empty())
      note += ", and keeping what it holds as " + prepared.earlier_file.string();
    prepared.experiment.warnings.push_back(note);
  }
}

void check_original_stays(const fs::path& original, const fs::path& out) {
  if (std::error_code ignored; fs::equivalent(original, out, ignored)) {
    throw InputError("--out would replace the run that is being replayed: choose another name");
  }
  check_not_replaced(original, "the original", out);
}

PreparedRun prepare_to_replay(Experiment experiment, const RunReader& original,
                              std::int64_t log_every, const RunOutput& output) {
  const Training& training = experiment.training;
  EventLog log = read_event_log(original, training.workers(), training.budget.length, log_every);
  PreparedRun prepared = prepare(std::move(experiment), output.path);
  prepared.launch.replay = std::move(log);
  prepared.launch.checkpoint_seconds = 0;
  prepared.launch.attributes["replay_of"] = original.text("run_id");
  return locked(std::move(prepared), output);
}

}  // namespace parasol
