#pragma once

// The ways to make a run file. Each checks everything, and throws InputError, before it
// writes anything.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "actors/session.hpp"
#include "data/files/run_lock.hpp"
#include "experiments/config/declarations.hpp"
#include "experiments/runs/experiment.hpp"

namespace parasol {

class Hosting;

struct RunOutput {
  std::filesystem::path path;
  /// Replace a file that is already there, which stays until the new run has finished.
  bool force = false;
};

/// Refuses an `out` under which a run would replace this input, which the setting `name` gave.
void check_not_replaced(const std::filesystem::path& input, std::string_view name,
                        const std::filesystem::path& out);

/// A run that has passed every check and holds its lock, but has written nothing yet.
struct PreparedRun {
  Experiment experiment;
  Launch launch;
  std::unique_ptr<RunLock> lock;
  /// Null unless other processes take part.
  std::shared_ptr<Hosting> hosting;
  /// Where the file that it replaces will be kept; empty for nowhere.
  std::filesystem::path earlier_file;

  /// Once only.
  Outcome execute(const Observer& observer = {});
};

PreparedRun prepare_run(Given given, const RunOutput& output, Inputs inputs = {});

/// As a forced run, but an unfinished run that lies at `path` is kept for good.
PreparedRun prepare_restart(Given given, const std::filesystem::path& path, Inputs inputs = {});

/// Nothing is left to do for a run that has ended this way.
struct AlreadyEnded {
  Ending ending;
};

/// `changes` may raise a budget, name moved files, choose the nodes, or set what cannot affect the
/// result.
std::variant<PreparedRun, AlreadyEnded> prepare_resume(const std::filesystem::path& run,
                                                       const Given& changes, Inputs inputs = {});

/// `changes` may alter evaluation and logging, name moved data, or set the threads.
PreparedRun prepare_replay(const std::filesystem::path& original, const Given& changes,
                           const RunOutput& output);

/// The settings that `changes` may hold.
std::vector<std::string> resume_settings();
std::vector<std::string> replay_settings();

}  // namespace parasol
