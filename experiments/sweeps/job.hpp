#pragma once

#include <functional>

#include "experiments/sweeps/folder.hpp"
#include "experiments/sweeps/planner.hpp"

namespace parasol {

struct Job {
  PlannedRun run;
  RunSlot slot;
  RunStanding standing;
};

/// A run pauses at the first evaluation that is past a time or samples here, or whose metric is
/// good enough. In that case alone a run with `is_good_enough` is likely to go on later.
struct Pause {
  double time = never;
  double samples = never;
  std::string metric{};
  std::function<bool(double)> is_good_enough{};

  bool is_past(double at_time, double at_samples) const {
    return at_time > time || at_samples > samples;
  }
};

}  // namespace parasol
