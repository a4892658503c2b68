#pragma once

#include <optional>
#include <set>
#include <string>

#include "experiments/sweeps/cost.hpp"
#include "experiments/sweeps/points.hpp"

namespace parasol {

/// A run that has passed every check.
struct PlannedRun {
  RawConfig given;
  /// Resolved.
  Settings settings;
  std::string identity;
  std::string label;
  /// It serves to choose tuned values, and is no result.
  bool trial = false;
  Cost cost;
  /// That its budget allows; infinite if that does not say.
  double samples = 0;
  bool ends_windows_early = false;
  /// It belongs on a GPU, and none is idle.
  bool lacks_gpu = false;
};

/// Checks runs as `parasol run` would, loading each input once.
class Planner {
 public:
  /// A run under the real clock gets all `threads`. If the runs are for `other_machines`, this
  /// one's GPUs do not count.
  Planner(const Points& points, int threads, bool other_machines = false);

  /// From now on `devices = "auto"` means that kind. The other would give other runs.
  void keep_device_kind(bool gpus) { on_gpus_ = gpus; }

  /// Throws InputError, naming the run.
  PlannedRun plan(RawConfig given, bool trial = false);
  Experiment build(const RawConfig& given);

  /// The most GPUs that a run so far needs on the other machines.
  int gpus_assumed() const { return gpus_assumed_; }
  const Inputs& inputs() const { return inputs_; }
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  const Points& points_;
  int threads_;
  bool other_machines_;
  int gpus_assumed_ = 0;
  std::optional<bool> on_gpus_;
  Inputs inputs_;
  std::set<std::string> warnings_;
};

}  // namespace parasol
