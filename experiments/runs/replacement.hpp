#pragma once

// A run writes its file from its first moment. What lay at that path waits under another name, so
// that no failure or kill costs it. The caller holds the run's lock.

#include <filesystem>
#include <optional>
#include <string>

namespace parasol {

/// RUN.h5.replaced: what a forced run or a larger budget replaces, until the new run has finished.
std::filesystem::path replaced_path(const std::filesystem::path& run);

/// Where the file at `run` should wait while a forced run replaces it. Empty if there is none, or
/// if it is itself an unfinished replacement of one that waits.
std::filesystem::path place_for_replaced(const std::filesystem::path& run);

/// Where a run that cannot be continued stays for good. Empty if it has trained on nothing.
std::filesystem::path place_for_unfinished(const std::filesystem::path& run);

/// Gives the run file and its checkpoint a second name.
void copy_run(const std::filesystem::path& from, const std::filesystem::path& to);

/// Removes that name again if the run was never replaced.
void remove_unneeded_copy(const std::filesystem::path& run, const std::filesystem::path& copy);

/// Deletes RUN.h5.replaced if the run has finished, and moves it back if its extension diverged.
/// Returns what the user should know of it.
std::optional<std::string> conclude_replacement(const std::filesystem::path& run);

}  // namespace parasol
