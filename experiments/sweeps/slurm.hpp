#pragma once

#include <string>
#include <vector>

#include "experiments/sweeps/run_sweep.hpp"

namespace parasol {

/// A batch script whose array of at most `tasks` tasks each run `command` from the current folder.
/// They share the runs out through their claims. Each first loads the data and plans the sweep,
/// which takes `planning_bytes`.
std::string slurm_script(const SweepEstimate& estimate, double planning_bytes,
                         const std::vector<std::string>& command, int tasks);

/// As one word for a POSIX shell, whatever it holds.
std::string shell_word(const std::string& text);

}  // namespace parasol
