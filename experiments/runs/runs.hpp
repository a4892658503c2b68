#pragma once

// The ways to make a run file from settings. Each checks everything, and throws InputError, before
// it writes anything.

#include <filesystem>
#include <variant>

#include "experiments/config/declarations.hpp"
#include "experiments/runs/prepared_run.hpp"

namespace parasol {

PreparedRun prepare_run(RawConfig given, const RunOutput& output, Inputs inputs = {});

/// As a forced run, but an unfinished run that lies at `path` is kept for good.
PreparedRun prepare_restart(RawConfig given, const std::filesystem::path& path, Inputs inputs = {});

/// Nothing is left to do for a run that has ended this way.
struct AlreadyEnded {
  StopReason stop;
};

/// `changes` may raise a budget, name moved files, choose the nodes, or set what cannot affect the
/// result.
std::variant<PreparedRun, AlreadyEnded> prepare_resume(const std::filesystem::path& run,
                                                       const RawConfig& changes,
                                                       Inputs inputs = {});

/// `changes` may alter evaluation and logging, name moved data, or set the threads.
PreparedRun prepare_replay(const std::filesystem::path& original, const RawConfig& changes,
                           const RunOutput& output);

/// The settings that `changes` may hold.
std::vector<std::string> resume_settings();
std::vector<std::string> replay_settings();

}  // namespace parasol
