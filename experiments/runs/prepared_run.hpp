#pragma once

// What every way to a run file shares, from settings (runs.hpp) or from objects (object_runs.hpp).

#include <filesystem>
#include <memory>

#include "actors/coordinator/session.hpp"
#include "data/files/run_lock.hpp"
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

/// Throws InputError if no run can be written there.
void check_output(const RunOutput& output);
/// Publishing renames onto the path, which would replace a link instead of what it points to.
std::filesystem::path followed(const std::filesystem::path& path);

/// Not yet locked.
PreparedRun prepare(Experiment experiment, const std::filesystem::path& out);
PreparedRun locked(PreparedRun run, const RunOutput& output);

/// Throws InputError if the data, model or step times are not the run's. Warns of other changes.
void check_same_inputs(const RunReader& run, Experiment& experiment);

/// Open the file only afterwards: it may be replaced while this waits.
std::unique_ptr<RunLock> lock_for_resuming(const std::filesystem::path& path);
/// Has the run go on from the file's checkpoint, or start over if there is none.
void continue_from(PreparedRun& prepared, const RunReader& file);

void check_original_stays(const std::filesystem::path& original, const std::filesystem::path& out);
/// `log_every` is the original's.
PreparedRun prepare_to_replay(Experiment experiment, const RunReader& original,
                              std::int64_t log_every, const RunOutput& output);

}  // namespace parasol
