#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>

#include "actors/cluster/cluster.hpp"
#include "actors/cluster/population.hpp"
#include "actors/protocol/evaluation_schedule.hpp"
#include "data/datasets/batch_plan.hpp"
#include "optimizers/compression/compressor.hpp"
#include "optimizers/devices/device_map.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/local/schedule.hpp"
#include "optimizers/objective.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/robust/robustness.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {

/// The run ends with whichever comes first.
struct Budget {
  /// Epochs, or steps of an analytic problem, after which a worker retires.
  double length = never;
  double seconds = never;
  double samples = never;
  double commits = never;
  std::optional<double> target;
  /// Of all workers.
  double steps = never;
  double tokens = never;
  double rounds = never;

  bool operator==(const Budget&) const = default;
};

/// What is trained, and how. It never changes during a run, and every thread reads it.
struct Training {
  std::shared_ptr<const Objective> objective;
  Layers layers;
  RuleInfo rule_info;
  std::shared_ptr<const Rule> rule;
  /// Null unless the workers are peers.
  std::shared_ptr<const Peer> peer;
  std::shared_ptr<const LocalOptimizer> optimizer;
  /// Null if commits travel as they are.
  std::shared_ptr<const Compressor> compressor;
  /// Whether what compression drops is added to the worker's next commit.
  bool error_feedback = true;
  /// The factor on that, at each commit.
  double feedback_decay = 1;
  Robustness robustness;
  /// Whether each window begins with fresh moments.
  bool reset_optimizer = false;
  /// Added to the gradients of a rule that has formulas of its own, times the weights.
  double weight_decay = 0;
  Schedule schedule;
  /// Whether each worker follows the schedule as if all live ones kept its pace.
  bool equal_pace = true;
  /// The cluster's, for a first estimate of that pace. No speeds means equal ones.
  std::vector<double> relative_speeds;
  std::vector<Interval> pauses;
  bool has_absences = false;
  int regions = 1;
  BatchPlan batches;
  /// The mean over the workers of BatchPlan::mean_batch.
  double mean_batch = 1;
  /// Under local epochs, that of a part of the mean size.
  std::int64_t window = 1;
  /// If not 0, each window takes that many passes over its part.
  double local_epochs = 0;
  /// On average over the parts.
  double samples_per_window = 1;
  Population population;
  /// The shards that the centre is cut into.
  int servers = 1;
  /// Whether live workers train on the data of absent ones.
  bool takeover = false;
  DeviceMap devices;
  Budget budget;
  /// The place among the objective's metrics of the one that a target is compared with.
  std::size_t target_metric = 0;
  /// Whether a round of windows that the budget cuts short may be left out.
  bool discards_short_round = false;
  /// If not 0, the largest batch of any worker. In a simulation, a worker whose whole part is
  /// smaller takes as long for it.
  std::int64_t largest_batch = 0;
  /// A final loss of this many times the first, or than 1 if that is more, counts as divergence.
  double explosion = 1e4;
  /// Whether the budget's samples stand for epochs or steps, counted over all workers.
  bool length_is_shared = false;
  /// Between evaluations; 0 turns that kind off.
  std::int64_t eval_samples = 0;
  double eval_seconds = 0;
  /// Instead of those two.
  std::optional<EvaluationSchedule> eval_schedule;
  /// The value whose first reaching is searched for between that schedule's evaluations.
  std::optional<double> eval_target;
  std::int64_t log_every = 1;
  /// If set, the reason of a failure passes through it.
  Rewording reword_failure;

  /// Starts the GPUs, if there are any. Call it before the actors exist, and never fork
  /// afterwards.
  [[nodiscard]] DeviceScope start_devices() const {
    DeviceScope scope = devices.start();
    for (std::size_t place = 0; place < devices.gpus.size(); ++place) {
      objective->prepare_for(devices.gpu(place));
    }
    return scope;
  }

  /// On a GPU, and for a Task, each thread keeps memory of its own. There is then one for each
  /// worker and one to evaluate, at most.
  int useful_threads(int threads) const {
    const bool costly = devices.uses_gpus() || objective->info().starts_slowly;
    return costly ? std::min(threads, workers() + 1) : threads;
  }

  int workers() const { return batches.workers; }
  bool has_clients() const { return batches.clients > 0; }
  /// Whether the run file has a column of rounds.
  bool logs_rounds() const { return has_clients() || local_epochs > 0 || budget.rounds != never; }
  std::int64_t window_on(int part) const {
    if (local_epochs == 0) return window;
    // The allowance keeps 0.1 of 30 steps from becoming 4.
    const double steps = local_epochs * static_cast<double>(batches.steps_per_epoch(part)) - 1e-9;
    return std::max<std::int64_t>(1, std::llround(std::ceil(steps)));
  }
  RandomStream shared_random(std::int64_t round) const {
    return RandomStream(batches.seed, 0, Purpose::shared_by_rule).branch(round);
  }
  bool evaluates_curve() const { return eval_schedule || eval_samples > 0 || eval_seconds > 0; }
  Footprint footprint() const {
    return peer ? peer->footprint(workers()) : rule->footprint(workers());
  }
  bool has_tokens() const { return objective->info().tokens_per_example > 0; }
  bool has_examples() const { return objective->info().examples > 0; }
  double model_bytes() const {
    const ObjectiveInfo& info = objective->info();
    return static_cast<double>(info.parameters) * (info.analytic ? 8 : 4);
  }
  /// Whether the weights are a point in the plane, whose path is logged.
  bool planar() const { return objective->info().analytic && objective->info().parameters == 2; }

  /// Whether that many steps cost less than handing them to another thread would.
  bool trivial(std::int64_t steps) const {
    constexpr std::int64_t step_overhead = 500;
    constexpr std::int64_t hand_over = 50'000;
    const ObjectiveInfo& info = objective->info();
    return info.analytic && steps * (info.parameters + step_overhead) < hand_over;
  }
};

}  // namespace parasol
