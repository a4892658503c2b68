#pragma once

#include <string>

#include "experiments/sweeps/run_sweep.hpp"

namespace parasol {

/// Such as "12 finished, 1 diverged, 2 running, 9 pending".
std::string describe_counts(const SweepProgress& progress);

/// The counts, what tuning chose, and up to `most_listed` runs of each state that has a cause.
std::string describe_sweep(const SweepState& state, const std::string& folder,
                           std::size_t most_listed);

/// A line for each run, and the totals.
std::string describe_estimate(const SweepEstimate& estimate);
std::string estimate_as_csv(const SweepEstimate& estimate);
std::string describe_totals(const SweepEstimate& estimate);

}  // namespace parasol
