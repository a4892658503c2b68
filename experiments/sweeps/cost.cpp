#include "experiments/sweeps/cost.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "actors/runtime/stopwatch.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {
namespace {

// Of a run that does next to nothing.
constexpr double least_seconds = 0.03;
constexpr double least_memory = 30e6;
constexpr double least_disk = 280e3;
/// Passing a commit through the actors, and logging it.
constexpr double message_seconds = 4e-6;
/// Stands in for the step time of the real clock, which nothing states.
constexpr double real_step_seconds = 1e-3;

double mean_step_seconds(const Cluster& cluster, int worker) {
  if (cluster.traces.empty()) {
    return cluster.step_seconds > 0 ? cluster.step_seconds : real_step_seconds;
  }
  const auto& trace = cluster.traces[static_cast<std::size_t>(worker) % cluster.traces.size()];
  double sum = 0;
  for (const StepTime& step : trace) sum += step.busy + step.slowed;
  return sum / static_cast<double>(trace.size());
}

/// Per second on the run's clock.
double commit_rate(const Training& training, const Cluster& cluster) {
  const bool barrier = dynamic_cast<const BarrierRule*>(training.rule.get()) != nullptr;
  // At a barrier, one straggler slows everybody.
  const double chance =
      1 - std::pow(1 - cluster.straggler_chance, barrier ? training.workers() : 1);
  const double pace = 1 - chance + chance / cluster.straggler_slowdown;
  const double link = training.model_bytes() / cluster.bytes_per_second;
  const double exchange = 2 * (cluster.latency_seconds + link) + cluster.server_seconds;
  double rate = 0;
  double slowest = never;
  for (int worker = 0; worker < training.workers(); ++worker) {
    const double speed =
        cluster.speeds.empty() ? 1 : cluster.speeds[static_cast<std::size_t>(worker)];
    const double window = static_cast<double>(training.window) * mean_step_seconds(cluster, worker);
    const double own = 1 / (window / (speed * pace) + exchange);
    rate += own;
    slowest = std::min(slowest, own);
  }
  return std::min(barrier ? slowest * training.workers() : rate,
                  1 / std::max(link, cluster.server_seconds));
}

template <class Work>
double least_time(int repeats, Work work) {
  double least = never;
  for (int i = 0; i < repeats; ++i) {
    const Stopwatch watch;
    work();
    least = std::min(least, watch.seconds());
  }
  return least;
}

}  // namespace

Cost cost_of(const Experiment& experiment) {
  const Training& training = experiment.training;
  const auto batch = training.mean_batch;
  const auto window = static_cast<double>(training.window);
  const double rate = commit_rate(training, experiment.cluster);
  Cost cost;
  cost.steps = std::min(planned_samples(training) / batch, training.budget.seconds * rate * window);
  cost.commits = cost.steps / window;
  double evaluations = 0;
  if (training.eval_schedule) evaluations = training.eval_schedule->evaluations(cost.steps * batch);
  if (training.eval_samples > 0) {
    evaluations += cost.steps * batch / static_cast<double>(training.eval_samples);
  }
  if (training.eval_seconds > 0) evaluations += cost.commits / rate / training.eval_seconds;
  cost.evaluations = 1 + std::min(evaluations, cost.commits);

  cost.memory_bytes = least_memory + total_of(plan_training_memory(experiment, training.workers(),
                                                                   /*with_server=*/true));
  // Each process makes a problem's rows for itself.
  if (const ObjectiveInfo& info = training.objective->info(); info.analytic)
    cost.memory_bytes += info.data_bytes;
  const double rows = training.planar() ? 72 * cost.steps + 153 * cost.commits
                                        : 44 * cost.steps + 129 * cost.commits;
  cost.disk_bytes = least_disk + 2 * training.model_bytes() + 17 * cost.commits +
                    56 * cost.evaluations + rows / static_cast<double>(training.log_every);
  cost.work = 1e8 + cost.steps * (batch * training.model_bytes() + 1e4);
  return cost;
}

Timer::Seconds Timer::measure(const Training& training) {
  const Objective& objective = *training.objective;
  Tensor weights = objective.initial_weights();
  Tensor gradient = kernels::blank_like(weights);
  OptimizerState state;
  const Batch batch{.examples = training.batches.next_examples(0, {.quota = BatchPlan::unlimited})};
  const auto step = [&] {
    objective.gradient(weights, batch, gradient);
    training.optimizer->step(weights, gradient, 0, state);
  };
  // An exchange makes about six such passes over the model.
  const double pass = least_time(3, [&] { kernels::scaled_sum(weights, gradient.zero_(), 1); });
  return {.step = least_time(4, step),
          .commit = message_seconds + 6 * pass,
          .evaluation = least_time(1, [&] { objective.evaluate(weights); })};
}

double Timer::core_seconds(const Experiment& experiment, int cores) {
  const Training& training = experiment.training;
  const std::string kind =
      fmt::format("{} {} {} {}", std::get<std::string>(experiment.hashes.at("model_hash")),
                  training.batches.examples, training.batches.batch_size,
                  training.objective->info().metrics.size());
  if (!measured_.contains(kind)) measured_[kind] = measure(training);
  const Seconds& each = measured_[kind];
  const Cost cost = cost_of(experiment);
  const bool timed =
      experiment.settings.text("clock") == "real" && training.budget.seconds != never;
  if (timed) return training.budget.seconds * cores;
  return least_seconds + cost.steps * each.step * training.rule_info.gradients_per_step +
         cost.commits * each.commit + cost.evaluations * each.evaluation;
}

}  // namespace parasol
