#pragma once

// sweep.json: which of a folder's runs belong to the sweep as it was last given, and what tuning
// chose. It holds nothing that the sweep could not work out again.

#include <optional>
#include <string>
#include <vector>

#include "data/runfile/schema.hpp"
#include "experiments/sweeps/folder.hpp"
#include "experiments/sweeps/sweep.hpp"

namespace parasol {

struct Manifest {
  struct Run {
    /// Empty for a run that waits for tuning to choose its values.
    RunSlot slot;
    bool trial = false;
    /// It will never start, since every candidate diverged.
    bool forfeit = false;
    /// A trial that tuning needs no more of.
    bool pruned = false;
    Settings settings{};
    /// Tuning has just chosen its values. Not stored.
    bool chosen = false;
  };
  struct Choice {
    std::string label;
    RawConfig values;
    double score = 0;
  };

  /// The settings that differ between the runs.
  std::vector<std::string> axes;
  std::vector<Run> runs;
  std::optional<Tuning> tuning;
  std::vector<Choice> choices;
  std::vector<std::string> warnings;
  /// Of the run files when it was written, which decides what its settings mean.
  int run_format = run_file_format;
};

/// Empty if the folder has none. Throws InputError for a damaged, foreign or newer one.
std::optional<Manifest> read_manifest(const SweepFolder& folder);

/// Leaves the file alone if it already says this. With `keep_earlier`, what it said stays beside
/// it.
void write_manifest(const SweepFolder& folder, const Manifest& manifest, bool keep_earlier);

}  // namespace parasol
