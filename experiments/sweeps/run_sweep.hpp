#pragma once

// Carries out a Sweep. Every run is checked, and InputError thrown, before anything is written.

#include <array>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "experiments/sweeps/manifest.hpp"

namespace parasol {

/// Of the free memory, what a sweep takes unless it is told.
inline constexpr double usual_memory_share = 0.8;

struct SweepOptions {
  std::filesystem::path folder;
  /// For all of this process's runs together. 0 takes what the machine offers.
  int threads = 0;
  double memory_bytes = 0;
  /// How long another machine honours the claim of a process that has fallen silent.
  double lease_seconds = 60;
  bool retry_failed = false;
  /// For the runs that other processes have claimed.
  bool wait = true;
  /// Only for estimating and preparing: the runs will have the GPUs that they ask for.
  bool other_machines = false;
};

struct SweepRun {
  /// Empty for a run that waits for tuning to choose its values.
  std::filesystem::path file;
  bool trial = false;
  RunStanding standing;
  Settings settings{};
};

/// How a sweep stands.
struct SweepState {
  std::vector<SweepRun> runs;
  std::vector<Manifest::Choice> choices;
  std::vector<std::string> warnings;
  /// Run files in the folder that the sweep no longer asks for.
  std::size_t strays = 0;
  /// Runs that this process started or resumed. Empty if it only read the folder.
  std::optional<int> started{};
};

struct SweepProgress {
  /// By RunState.
  std::array<std::size_t, run_state_names.size()> counts{};
  /// Of the work, from 0 to 1.
  double share_done = 0;
};

struct SweepObserver {
  /// The number of a signal that asks the sweep to stop, or 0.
  std::function<int()> pending_signal = [] { return 0; };
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};
  std::function<void(const SweepProgress&)> on_progress = [](const SweepProgress&) {};
  std::function<void(const RunSlot&, const std::string& cause)> on_failure = [](auto&, auto&) {};
};

/// Does what the folder lacks. Each run is a fork, so no other thread should be at work.
SweepState run_sweep(const Sweep& sweep, SweepOptions options, const SweepObserver& observer = {});

struct SweepEstimate {
  struct Run {
    std::string label;
    /// Empty for a run that waits for tuning.
    std::string identity;
    bool trial = false;
    RunState state = RunState::pending;
    /// Infinite where only a target ends the run.
    double core_seconds = 0;
    double disk_bytes = 0;
    double memory_bytes = 0;
  };

  std::vector<Run> runs;
  std::vector<std::string> warnings;
  int threads = 1;
  /// That each of the other machines must show.
  int gpus = 0;
};

/// Writes nothing.
SweepEstimate estimate_sweep(const Sweep& sweep, SweepOptions options);

/// Writes the folder and its manifest, but starts no run.
void prepare_sweep(const Sweep& sweep, SweepOptions options);

/// From the folder alone. Throws InputError if it holds no sweep.
SweepState read_sweep(const std::filesystem::path& folder);

}  // namespace parasol
