#include "experiments/runs/trained_model.hpp"

#include <algorithm>

#include <ATen/ops/tensor.h>
#include <c10/util/accumulate.h>

#include "experiments/config/model_settings.hpp"
#include "experiments/migration/stored_config.hpp"
#include "experiments/models/task/task.hpp"
#include "experiments/runs/model_source.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

Tensor read_vector(const RunReader& run, const std::string& name, at::ScalarType type) {
  return at::tensor(run.has(name) ? run.column(name) : std::vector<double>{}, at::kDouble).to(type);
}

Settings model_settings(const RunReader& run, const RawConfig& moved) {
  RawConfig given = moved;
  given.merge(stored_config(run, moved));
  const auto declared = model_group().settings;
  std::erase_if(given, [&](const auto& entry) {
    return std::ranges::count(declared, entry.first, &Setting::name) == 0;
  });
  Resolver resolver(std::move(given));
  resolve_model(resolver);
  return resolver.finish();
}

std::shared_ptr<const Task> task_on_own_data(const RunReader& run, Settings& settings,
                                             const std::string& summary) {
  std::shared_ptr<const Task> task;
  try {
    Inputs inputs;
    task = load_task(settings, inputs, summary);
  } catch (const InputError& error) {
    throw InputError(
        "{} needs its model or training data (if moved, give --model or --trained-on): {}",
        run.path().string(), error.what());
  }
  if (task->data.hash != run.text("data_hash")) {
    throw InputError("{} differs from what {} was trained on: point --trained-on at the original",
                     settings.text("data.name"), run.path().string());
  }
  return task;
}

}  // namespace

std::string data_summary_of(const RunReader& run) {
  return run.has_attribute("data_summary") ? run.text("data_summary") : "";
}

FinalState read_final_state(const RunReader& run) {
  const std::string path = run.path().string();
  if (stored_config(run).contains("problem")) {
    throw InputError("{} solved an analytic problem, and has no model: give another run", path);
  }
  if (stored_config(run).contains("task")) {
    throw InputError("{} trained a Task: in Python, use parasol.load_weights(module, run)", path);
  }
  if (const std::string status = run.text("status");
      !run.has("weights/final") || status == "diverged") {
    throw InputError("{} is {}, and has no final weights to use: give a run that finished", path,
                     status);
  }
  FinalState state{.path = path,
                   .model_hash = run.text("model_hash"),
                   .weights = read_vector(run, "weights/final", at::kFloat),
                   .buffers = read_vector(run, "weights/buffers", at::kDouble),
                   .members = read_vector(run, "weights/members", at::kFloat),
                   .member_buffers = read_vector(run, "weights/member_buffers", at::kDouble),
                   .data_summary = data_summary_of(run)};
  state.hash = hash_tensors({state.weights, state.buffers});
  return state;
}

ModelState fitted_state(const FinalState& final_state, const Task& task) {
  std::int64_t parameters = 0;
  for (const Shape& shape : task.shapes) parameters += c10::multiply_integers(shape);
  const Tensor buffers = task.initial_buffers();
  const std::int64_t each = buffers.defined() ? buffers.numel() : 0;
  const std::int64_t of_members = final_state.member_buffers.numel();
  if (final_state.weights.numel() != parameters || final_state.members.numel() % parameters != 0 ||
      final_state.buffers.numel() != each ||
      (of_members > 0 && of_members != final_state.members.numel() / parameters * each)) {
    throw InputError("the weights or buffers in {} do not fit {}: use the build that made it",
                     final_state.path, task.name);
  }
  ModelState state{.weights = final_state.weights};
  if (buffers.defined()) state.buffers = final_state.buffers;
  for (std::int64_t first = 0; first < final_state.members.numel(); first += parameters) {
    state.members.push_back(final_state.members.narrow(0, first, parameters).clone());
  }
  if (of_members > 0) state.member_buffers = final_state.member_buffers.split(each);
  return state;
}

TrainedModel load_trained_model(const std::filesystem::path& path, const RawConfig& moved) {
  const RunReader run(path);
  const FinalState final_state = read_final_state(run);
  const std::string& summary = final_state.data_summary;
  TrainedModel trained{.settings = model_settings(run, moved), .task = nullptr, .state = {}};
  try {
    // Reading fills in defaults, which other data at that path must not decide.
    Settings settings = trained.settings;
    trained.task = task_on_own_data(run, settings, summary);
    trained.settings = std::move(settings);
  } catch (const InputError& with_data) {
    if (moved.contains("data.name") || summary.empty()) throw;
    try {
      trained.task = load_task_without_data(trained.settings, summary);
    } catch (const InputError&) {
      throw InputError("{}", with_data.what());
    }
  }
  if (trained.task->hash != final_state.model_hash) {
    throw InputError("{} differs from the model of {}: point --model at the original",
                     trained.task->name, path.string());
  }
  trained.state = fitted_state(final_state, *trained.task);
  return trained;
}

}  // namespace parasol
