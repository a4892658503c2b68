#pragma once

// Each returns the process's exit code, or throws InputError.

#include "experiments/cli/arguments.hpp"

namespace parasol {

inline constexpr int exit_finished = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_diverged = 3;

int run_command(const Arguments& arguments);
int resume_command(const Arguments& arguments);
int replay_command(const Arguments& arguments);
int rules_command(const Arguments& arguments);

}  // namespace parasol
