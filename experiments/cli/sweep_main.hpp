#pragma once

// For an experiment binary: a sweep written in C++, with the flags of `parasol sweep`.

#include <functional>

#include "experiments/sweeps/run_sweep.hpp"

namespace parasol {

/// Runs the sweep that `describe` fills in, under the command line's flags, and hands it to
/// `conclude` if every run has finished or diverged. Returns the exit code.
int sweep_main(
    int argc, char** argv, const std::function<void(Sweep&)>& describe,
    const std::function<void(const SweepState&)>& conclude = [](const SweepState&) {});

}  // namespace parasol
