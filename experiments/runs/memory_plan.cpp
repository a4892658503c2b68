#include "experiments/runs/memory_plan.hpp"

#include <algorithm>
#include <array>

#include <ATen/ops/zeros.h>
#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "experiments/runs/gpu_memory.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// A replica and the centre that it pulled.
constexpr double copies_per_worker = 2;
/// It lasts for part of the time, and may take the replica's place.
constexpr double copies_in_commit = 0.5;
/// The centre, its successor, a velocity, and what a rule makes on the way.
constexpr double copies_on_server = 4;
/// Each pins a version of the centre, or of an ensemble's members.
constexpr double snapshots_awaiting_evaluation = 2;
/// The backward pass and the block cache add to what the forward pass keeps.
constexpr double activation_factor = 2.5;
/// A worker's actor, messages and share of a checkpoint's encoding, whatever the model's size.
constexpr double bytes_per_worker = 25e3;

/// In copies of the weights.
double moments_of(const Experiment& experiment) {
  const Training& training = experiment.training;
  if (!training.optimizer->elementwise()) return 2;
  Tensor weight = at::zeros({1});
  OptimizerState state;
  training.optimizer->step(weight, at::zeros({1}), 0, state);
  return static_cast<double>(state.moments.size());
}

/// Of one step or evaluation.
double activation_bytes(const Training& training) {
  const ObjectiveInfo& info = training.objective->info();
  const auto batch =
      static_cast<double>(std::min(training.batches.batch_size, training.batches.examples));
  return info.bytes_per_example *
         (activation_factor * batch + static_cast<double>(info.evaluation_batch));
}

}  // namespace

double busy_threads(const Experiment& experiment, int workers, bool with_server) {
  const Training& training = experiment.training;
  // Each thread has a stream on each GPU, and each stream keeps the memory that it has used.
  const int at_work = training.devices.uses_gpus() && workers > 0 ? training.workers() : workers;
  return std::min<double>(experiment.settings.real("threads"), at_work + (with_server ? 1 : 0));
}

std::vector<MemoryPart> plan_training_memory(const Experiment& experiment, int workers,
                                             bool with_server) {
  const Training& training = experiment.training;
  const double model = training.model_bytes();
  const double servers = with_server ? 1 : 0;
  const double threads = busy_threads(experiment, workers, with_server);
  const OptimizerUse use = training.rule_info.optimizer_use;
  const double moments = use == OptimizerUse::none        ? 0
                         : use == OptimizerUse::on_server ? moments_of(experiment) * servers
                                                          : moments_of(experiment) * workers;
  const double residuals = training.compressor && training.error_feedback ? 1 : 0;
  // What it served is one tensor with what a worker pulled, unless that worker is elsewhere.
  const double served = (training.workers() - workers) * servers;
  const Footprint rule = training.footprint();
  const double commits =
      std::min(training.budget.commits, planned_samples(training) / training.samples_per_window);
  // An aggregator may work on a copy of the round.
  const double held =
      std::min(rule.held_commits, commits) * (training.robustness.aggregator ? 2 : 1);
  const double rule_state = rule.per_worker * workers + (rule.on_server + held) * servers;
  const double snapshots =
      rule.members * (snapshots_awaiting_evaluation +
                      (training.eval_target ? training.eval_schedule->most_snapshots() : 0));
  // Under a schedule, each peer and each of its messages counts the samples of all.
  const double counts = training.peer && !training.equal_pace ? 16.0 * training.workers() : 0;
  const double copies =
      copies_per_worker + residuals + (training.rule->pull_replaces_replica ? 0 : copies_in_commit);
  return {{.name = "replicas",
           .bytes = workers * (copies * model + bytes_per_worker + counts),
           .remedy = "fewer --workers, more --nodes or a smaller --model"},
          {.name = "optimizer state",
           .bytes = moments * model,
           .remedy = "--optimizer sgd, fewer --workers or a smaller --model"},
          {.name = "rule state",
           .bytes = rule_state * model,
           .remedy = "a smaller buffer of the rule, fewer --workers or a smaller --model"},
          {.name = "activations",
           .bytes = threads * (activation_bytes(training) + 2 * model),
           .remedy = "a lower --batch-size, fewer --threads or a smaller --model"},
          {.name = "server",
           .bytes = ((copies_on_server + snapshots) * servers + served) * model,
           .remedy = training.devices.server_gpu ? "--server-device cpu or a smaller --model"
                                                 : "a smaller --model"}};
}

std::vector<MemoryPart> plan_memory(const Experiment& experiment) {
  const Training& training = experiment.training;
  auto parts =
      plan_training_memory(experiment, training.devices.uses_gpus() ? 0 : training.workers(),
                           !training.devices.server_gpu);
  parts.insert(parts.begin(),
               {.name = "data", .bytes = training.objective->info().data_bytes, .remedy = ""});
  return parts;
}

double total_of(const std::vector<MemoryPart>& parts) {
  double total = 0;
  for (const MemoryPart& part : parts) total += part.bytes;
  return total;
}

std::string list_of(const std::vector<MemoryPart>& parts) {
  std::vector<std::string> listed;
  listed.reserve(parts.size());
  for (const MemoryPart& part : parts) {
    listed.push_back(fmt::format("{} {}", part.name, bytes_text(part.bytes)));
  }
  return fmt::format("{}", fmt::join(listed, ", "));
}

std::string bytes_text(double bytes) {
  constexpr std::array units{"B", "kB", "MB", "GB", "TB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.3g} {}", bytes, units[unit]);
}

void check_memory(const Experiment& experiment) {
  // The workers are then on machines that we do not know.
  if (experiment.settings.has("nodes")) return;
  check_gpu_memory(experiment);
  // Below this, reading what is free would take longer than building a small run does.
  constexpr double always_free = 64e6;
  auto parts = plan_memory(experiment);
  parts.erase(parts.begin());
  const double needed = total_of(parts);
  if (needed < always_free) return;
  if (const double free = available_memory(); needed > free) {
    throw InputError("the run needs about {} beside its data ({}), and {} are free: use {}",
                     bytes_text(needed), list_of(parts), bytes_text(free),
                     std::ranges::max(parts, {}, &MemoryPart::bytes).remedy);
  }
}

}  // namespace parasol
