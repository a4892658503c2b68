#pragma once

#include <filesystem>

#include "experiments/sweeps/sweep.hpp"

namespace parasol {

/// The format is in docs/sweeps.md. Throws InputError, naming the line.
Sweep read_sweep_file(const std::filesystem::path& path);

}  // namespace parasol
