#pragma once

// Each takes the words after its name, and returns the process's exit code or throws InputError.

#include <functional>
#include <string>
#include <vector>

#include "actors/protocol/stop_reason.hpp"

namespace parasol {

using Words = std::vector<std::string>;

inline constexpr int exit_finished = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_diverged = 3;

/// Takes all words, and finds the command that the first one names.
int dispatch(const Words& words);

int run_command(const Words& words);
int resume_command(const Words& words);
int replay_command(const Words& words);
int join_command(const Words& words);
int certs_command(const Words& words);
int sweep_command(const Words& words);
/// `parasol resume` of a sweep's folder.
int resume_sweep_command(const std::string& folder, const Words& words);
int status_command(const Words& words);
int devices_command(const Words& words);
int settings_command(const Words& words);
int surface_command(const Words& words);
int check_command(const Words& words);
int export_command(const Words& words);
int predict_command(const Words& words);
int rules_command(const Words& words);
int new_rule_command(const Words& words);
int check_rule_command(const Words& words);
int doctor_command(const Words& words);
int setup_command(const Words& words);
int completion_command(const Words& words, const Words& command_names);
/// Hands the process over to a command of the Python package.
int python_command(const std::string& name, const Words& words);

/// Sets the environment for a script of python/scripts/, and returns the words that run it.
Words prepare_python(const std::string& script);

/// Says why, if the run failed or diverged.
int exit_code(const StopReason& stop);

/// Turns what a command throws, or output that it could not write, into a line of text and an exit
/// code.
int guarded(const std::function<int()>& command);

}  // namespace parasol
