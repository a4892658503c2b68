#pragma once

#include <set>
#include <string>
#include <vector>

#include "experiments/sweeps/folder.hpp"
#include "experiments/sweeps/tuning.hpp"

namespace parasol {

struct Selection {
  /// Null while a trial is missing or has failed, and if every candidate diverged.
  const Candidate* winner = nullptr;
  /// The criterion's mean over the winner's trials; infinite if one missed the target.
  double score = 0;
  bool all_diverged = false;
  std::vector<std::string> warnings{};
};

/// Reads the trials' run files. A candidate that is pruned, or has a diverged trial, never wins.
Selection select_winner(const Tuning& tuning, const TuningGroup& group, SweepFolder& folder,
                        const std::set<const Candidate*>& pruned = {});

}  // namespace parasol
