// With n equal workers, a commit's staleness settles at n - 1.
//
//   build/bin/staleness_against_workers --out staleness
//   parasol plot staleness --kind staleness --out staleness.pdf

#include <numeric>

#include <fmt/format.h>

#include "data/runfile/run_reader.hpp"
#include "experiments/cli/sweep_main.hpp"

namespace {

void describe(parasol::Sweep& sweep) {
  sweep.set("problem", "quadratic").set("steps", 500).set("cluster", "heavy-tailed");
  sweep.vary("workers", {.from = 2, .to = 64, .log = true}, 6);
}

void conclude(const parasol::SweepState& state) {
  fmt::print("\nworkers  mean staleness\n");
  for (const parasol::SweepRun& run : state.runs) {
    const auto staleness = parasol::RunReader(run.file).column("commits/staleness");
    const double sum = std::accumulate(staleness.begin(), staleness.end(), 0.0);
    fmt::print("{:>7}  {:>14.2f}\n", run.settings.integer("workers"),
               sum / static_cast<double>(staleness.size()));
  }
}

}  // namespace

int main(int argc, char** argv) { return parasol::sweep_main(argc, argv, describe, conclude); }
