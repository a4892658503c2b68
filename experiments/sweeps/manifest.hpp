#pragma once

// sweep.json: which of a folder's runs belong to the sweep as it was last given, and what tuning
// chose. It holds nothing that the sweep could not work out again.

#include <optional>
#include <string>
#include <vector>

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
    /// Not read back.
    Settings settings{};
  };
  struct Choice {
    std::string label;
    Given values;
    double score = 0;
  };

  /// The settings that differ between the runs.
  std::vector<std::string> axes;
  std::vector<Run> runs;
  /// Not read back.
  std::optional<Tuning> tuning;
  std::vector<Choice> choices;
  std::vector<std::string> warnings;
};

/// Empty if the folder has none. Throws InputError for a damaged, foreign or newer one.
std::optional<Manifest> read_manifest(const SweepFolder& folder);

/// Leaves the file alone if it already says this.
void write_manifest(const SweepFolder& folder, const Manifest& manifest);

}  // namespace parasol
