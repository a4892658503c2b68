#include "experiments/runs/model_source.hpp"

#include <algorithm>

#include "actors/runtime/cores.hpp"
#include "data/datasets/client_ids.hpp"
#include "experiments/config/partition_settings.hpp"
#include "experiments/models/builtin/built_in.hpp"
#include "experiments/models/task/data_summary.hpp"
#include "experiments/models/task/model.hpp"
#include "experiments/models/task/task_building.hpp"
#include "experiments/runs/data_source.hpp"
#include "experiments/runs/trained_model.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// Of the settings that a task depends on.
std::string task_key(const Settings& settings) {
  static const auto of_partition = partition_settings();
  std::string key;
  for (const auto& [name, value] : settings.values()) {
    if (std::ranges::count(of_partition, name, &Setting::name) > 0) continue;
    if (name.starts_with("data.") || name.starts_with("model.") || name.starts_with("loss")) {
      key += fmt::format("{}={:?} ", name, to_text(value));
    }
  }
  return key;
}

/// Null for a built-in.
std::shared_ptr<const ModelFile> load_model_file(Settings& settings, Inputs& inputs) {
  const std::string name = settings.text("model.name");
  if (is_built_in(name)) return nullptr;
  if (std::error_code ignored; !std::filesystem::exists(name, ignored)) {
    throw InputError("unknown model '{}': check the file's path, or did you mean '{}'?", name,
                     nearest_spelling(name.substr(0, name.find(':')), built_in_names()));
  }
  settings.set("model.name", absolute_name(name));
  return inputs.once<ModelFile>(absolute_name(name), [&] { return read_model_file(name); });
}

std::shared_ptr<const FinalState> state_of_init(const Settings& settings, Inputs& inputs) {
  const std::string path = absolute_name(settings.text("init"));
  return inputs.once<FinalState>(path, [&] { return read_final_state(RunReader(path)); });
}

ModelState load_start(Experiment& experiment, const Task& task, Inputs& inputs) {
  const auto earlier = state_of_init(experiment.settings, inputs);
  const std::string& path = earlier->path;
  if (earlier->model_hash != task.hash) {
    throw InputError(
        "init {} trained another model than {}, or for other shapes: give the same, or export it "
        "and give that file as --model",
        path, task.name);
  }
  const ModelState start = fitted_state(*earlier, task);
  experiment.settings.set("init", path);
  experiment.files["init"] = {path};
  experiment.hashes["init_hash"] = earlier->hash;
  return start;
}

/// Writes out the defaults that this task uses, and refuses what it would ignore. A model file
/// takes the other choice in any case, since that only turns something off.
void resolve_scoring(Settings& settings, const Task& task) {
  const auto resolve = [&](const char* name, const char* usual, bool applies, const char* why_not) {
    if (applies && !settings.has(name)) settings.set(name, usual);
    if (!applies && settings.has(name) && (task.spec || settings.text(name) == usual)) {
      throw InputError("{} has no effect, since {} {}: remove it", name, task.name, why_not);
    }
  };
  resolve("model.statistics", "recomputed", task.statistics.examples > 0,
          "has no running statistics");
  resolve("model.unused", "skip", !task.maybe_unused.empty(), "always uses all its weights");
  if (task.spec && settings.has("model.lenient")) {
    throw InputError("model.lenient has no effect on a built-in model: remove it");
  }
}

void check_target(const Settings& settings, const ObjectiveInfo& info) {
  if (info.metrics[info.target_metric].name.ends_with("accuracy") &&
      settings.real_or("target", 0) > 1) {
    throw InputError("target cannot be {}: give a test accuracy from 0 to 1",
                     settings.real("target"));
  }
}

}  // namespace

std::shared_ptr<const Task> load_task(Settings& settings, Inputs& inputs,
                                      const std::string& summary) {
  const auto file = load_model_file(settings, inputs);
  const auto data = read_data(settings, inputs);
  return inputs.once<Task>(task_key(settings) + summary, [&] {
    Dataset prepared = prepare_data(*data, settings, columns_in_summary(summary));
    adopt_classes(prepared, summary);
    Task task = build_task(settings, std::move(prepared), file.get(), available_memory());
    adopt_statistics(task, summary);
    return task;
  });
}

std::shared_ptr<const Task> load_task_without_data(Settings& settings, const std::string& summary) {
  Inputs inputs;
  const auto file = load_model_file(settings, inputs);
  return std::make_shared<Task>(
      task_from_summary(summary, settings, file.get(), available_memory()));
}

std::shared_ptr<const Objective> load_model(Experiment& experiment, Inputs& inputs) {
  Settings& settings = experiment.settings;
  const auto task = load_task(
      settings, inputs, settings.has("init") ? state_of_init(settings, inputs)->data_summary : "");
  // A folder of images is not sent to nodes.
  std::ranges::copy_if(task->data.files, std::back_inserter(experiment.files["data.name"]),
                       [](const auto& file) { return !std::filesystem::is_directory(file); });
  if (!task->spec) experiment.files["model.name"] = {task->name};
  experiment.hashes["data_hash"] = task->data.hash;
  experiment.hashes["model_hash"] = task->hash;
  experiment.warnings.insert(experiment.warnings.end(), task->warnings.begin(),
                             task->warnings.end());
  resolve_scoring(settings, *task);
  if (const std::int64_t named = count_clients(task->data.train);
      named > 0 && settings.text("data.partition") == "natural") {
    take_clients_from_data(settings, named,
                           fmt::format("{} names {} clients", settings.text("data.name"), named));
  }
  auto model = std::make_shared<Model>(
      task,
      Model::Options{
          .seed = settings.integer("seed"),
          .evaluate_training_set = settings.flag("eval-train"),
          .precision = settings.text("precision") == "bf16" ? Precision::bf16 : Precision::float32,
          .recompute_statistics = settings.text_or("model.statistics", "") != "running",
          .skip_unused = settings.text_or("model.unused", "") != "zero",
          .start = settings.has("init") ? load_start(experiment, *task, inputs) : ModelState{}});
  check_target(settings, model->info());
  return model;
}

}  // namespace parasol
