#pragma once

// A run as objects. Flags and TOML are one way to make one (runs/settings_to_spec.cpp), and
// runs/object_runs.hpp carries out one that is made in code.
//
// A fingerprint is any text that changes whenever the object would give other results. It goes into
// the run's identity, and a resume or a replay refuses objects whose fingerprints differ.

#include <memory>
#include <optional>
#include <string>

#include "actors/protocol/training.hpp"
#include "experiments/spec/robustness_spec.hpp"

namespace parasol {

struct ObjectiveSpec {
  /// For tables and messages.
  std::string name;
  std::shared_ptr<const Objective> object;
  std::string fingerprint;
};

struct RuleSpec {
  /// From rule_info_of(), or from the registry.
  RuleInfo info;
  std::string fingerprint;
  /// Of those that `info` declares.
  Settings settings{};
  /// Local steps per commit; by default the rule's own.
  std::optional<std::int64_t> window{};
  /// Instead: passes over the part of the data that a window trains on.
  std::optional<double> local_epochs{};
};

/// A built-in rule, or a plug-in's. Throws InputError if there is none.
RuleSpec registered_rule(const std::string& name, Settings::Map settings = {});

struct OptimizerSpec {
  OptimizerInfo info;
  std::string fingerprint;
  /// A decay without a horizon ends with the budget.
  Schedule schedule;
  Settings settings{};
  Clipping clipping{};
  /// Fresh moments for each window; by default as the rule says.
  std::optional<bool> reset{};
  /// See Training::equal_pace. By default only at a constant rate, where it changes nothing.
  std::optional<bool> equal_pace{};
  /// In place of the schedule's warm-up in samples: local steps for each worker.
  std::int64_t warmup_steps = 0;
  /// For a schedule of Shape::task: the share of lr, by a worker's steps.
  std::function<double(std::int64_t)> share_at_step{};
};

/// Throws InputError if there is none.
OptimizerSpec built_in_optimizer(const std::string& name, double lr, Settings::Map settings = {});

/// The run ends with whichever comes first.
struct BudgetSpec {
  /// Epochs, or steps for each worker if the objective has no examples.
  double length = never;
  double seconds = never;
  double samples = never;
  double commits = never;
  std::optional<double> target{};
  bool target_on_validation = false;
  /// Whether each worker stops after its own share; by default for steps only.
  std::optional<bool> retire{};
  /// Never cut a window to a worker's share of the samples.
  bool whole_windows = false;
  /// Of a round of windows that the budget cuts short; by default it is left out.
  std::optional<bool> discard_last_round{};
  /// For an objective with examples: local steps for each worker, which are counted over all.
  double steps = never;
  double tokens = never;
  double rounds = never;
};

/// How the workers share an objective's examples.
struct DataSpec {
  enum class Split : std::uint8_t {
    iid,
    contiguous,
    none,
    label,
    dirichlet,
    shards,
    classes,
    natural
  };
  static constexpr std::array split_names{"iid",       "contiguous", "none",    "label",
                                          "dirichlet", "shards",     "classes", "natural"};

  std::int64_t batch_size = 128;
  Split partition = Split::iid;
  /// The relative size of each worker's part; empty for equal ones.
  std::vector<double> shares{};
  /// Dirichlet's.
  double alpha = 0.5;
  /// See Training::largest_batch.
  bool small_parts_take_full_time = true;
  /// Batches in one step.
  std::int64_t accumulate = 1;
  /// In a part, under the partitions of those names.
  int shards_each = 2;
  int classes_each = 2;
  /// In place of `shares`: see power_law_shares().
  double size_exponent = 0;
  /// See add_client_evaluation().
  std::optional<bool> evaluates_clients{};
};

struct EvaluationSpec {
  /// Between evaluations, with 0 for never. Without `samples` there is an EvaluationSchedule.
  std::optional<std::int64_t> samples{};
  double seconds = 0;
  /// What that schedule searches for; by default the budget's target.
  std::optional<double> target{};
  std::int64_t log_every = 1;
};

struct CompressionSpec {
  /// Null for the rule's default, which is mostly none.
  std::shared_ptr<Compressor> object{};
  std::string fingerprint{};
  bool error_feedback = true;
  double feedback_decay = 1;
};

struct RunSpec {
  ObjectiveSpec objective;
  RuleSpec rule;
  OptimizerSpec optimizer;
  int workers = 4;
  /// It takes the run's seed. Unlike under flags, it has no jitter by default.
  Cluster cluster{};
  BudgetSpec budget{};
  std::int64_t seed = 0;
  DataSpec data{};
  EvaluationSpec evaluation{};
  CompressionSpec compression{};
  bool real_clock = false;
  int servers = 1;
  /// Whether live workers train on the data of absent ones.
  bool takeover = false;
  DeviceMap devices{};
  Population population{};
  RobustnessSpec robustness{};
};

/// The spec's cluster, with the step time that its `flops` give. Throws InputError.
Cluster timed_cluster(const RunSpec& spec);

/// Derives all that the actors need. Throws InputError if the parts do not fit together.
Training plan_training(const RunSpec& spec);

}  // namespace parasol
