#pragma once

#include <filesystem>
#include <optional>

namespace parasol {

/// The cores that this process may keep busy: its affinity mask, cut to its cgroup's quota.
int available_cores();

/// The tightest CPU quota of this process's cgroups (v1 or v2) and their parents, rounded up.
/// `root` is where /proc and /sys are found.
std::optional<int> cgroup_core_limit(const std::filesystem::path& root = "/");

/// The bytes that are free, cut to the tightest memory limit of those cgroups.
double available_memory(const std::filesystem::path& root = "/");

/// The most bytes that this process, or a child of it that has ended, has had in memory.
double peak_memory();

}  // namespace parasol
