#pragma once

#include <map>
#include <string>

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// What a run will take, roughly, if no target or divergence ends it early. Where only a target
/// ends it, all but the memory is infinite.
struct Cost {
  double steps = 0;
  double commits = 0;
  double evaluations = 0;
  double memory_bytes = 0;
  double disk_bytes = 0;
  /// In no unit: for weighing runs against each other without timing anything.
  double work = 0;
};

Cost cost_of(const Experiment& experiment);

/// Times one step and one evaluation of each different model, on this machine.
class Timer {
 public:
  /// Seconds of one core. A run under the real clock holds all `cores`.
  double core_seconds(const Experiment& experiment, int cores);

 private:
  struct Seconds {
    double step = 0;
    double commit = 0;
    double evaluation = 0;
  };

  static Seconds measure(const Training& training);

  std::map<std::string, Seconds> measured_;
};

}  // namespace parasol
