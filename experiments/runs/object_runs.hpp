#pragma once

// Runs of a RunSpec that is made in code. Several may run at once, each on a thread of the
// caller's. Each call throws InputError before it writes anything; what goes wrong later is in the
// outcome. A program should first call set_up_hdf5(), or a full disk may crash it at its exit.

#include "experiments/runs/prepared_run.hpp"
#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// How a run is carried out. Only `threads` can change a result, and only under the real clock.
struct RunOptions {
  /// 0 for the available cores.
  int threads = 0;
  /// 0 saves only when the run is interrupted.
  double checkpoint_seconds = 120;
  Observer observer{};
};

Outcome run_training(const RunSpec& spec, const RunOutput& output, const RunOptions& options = {});

/// These two refuse a spec that differs from the run's, in a value or a fingerprint.
Outcome resume_training(const RunSpec& spec, const std::filesystem::path& run,
                        const RunOptions& options = {});
Outcome replay_training(const RunSpec& spec, const std::filesystem::path& original,
                        const RunOutput& output, const RunOptions& options = {});

}  // namespace parasol
