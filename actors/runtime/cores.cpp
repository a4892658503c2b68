#include "actors/runtime/cores.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <thread>

#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

std::optional<int> quota_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  // No limit is "max" in v2, which does not parse, and -1 in v1.
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::ceil(quota / period));
}

/// The folders of this process's cgroups for a controller, and of their parents.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const std::string& controllers = fields[1];
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), controller) == 0)
      continue;
    // In a container the group's own folder may be mounted as the top, so look at every level.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      folders.push_back(root / "sys/fs/cgroup" / controllers / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

/// The number after `label` on the line that begins with it.
std::optional<double> labelled(const fs::path& path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(label)) continue;
    if (double number = 0; std::istringstream(line.substr(label.size())) >> number) return number;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> cgroup_core_limit(const fs::path& root) {
  std::optional<int> limit;
  for (const fs::path& group : cgroup_folders(root, "cpu")) {
    if (const auto quota = quota_of(group)) limit = std::min(limit.value_or(*quota), *quota);
  }
  return limit;
}

double available_memory(const fs::path& root) {
  constexpr double unlimited = std::numeric_limits<double>::infinity();
  double bytes = 1024 * labelled(root / "proc/meminfo", "MemAvailable:").value_or(unlimited);
  for (const auto& [cap, use] :
       {std::pair("Max data size", "VmData:"), std::pair("Max address space", "VmSize:")}) {
    if (const auto limit = labelled(root / "proc/self/limits", cap)) {
      bytes = std::min(bytes, *limit - 1024 * labelled(root / "proc/self/status", use).value_or(0));
    }
  }
  for (const fs::path& group : cgroup_folders(root, "memory")) {
    // The kernel frees cached files when it must, so only the rest counts as used.
    const fs::path stat = group / "memory.stat";
    const double used = labelled(stat, "anon ").value_or(labelled(stat, "total_rss ").value_or(0));
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (double limit = 0; std::ifstream(group / name) >> limit)
        bytes = std::min(bytes, limit - used);
    }
  }
  return std::max(bytes, 0.0);
}

double peak_memory() {
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  // Its own ru_maxrss would count the program that started it.
  return 1024 * std::max(labelled("/proc/self/status", "VmHWM:").value_or(0),
                         static_cast<double>(children.ru_maxrss));
}

int available_cores() {
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0
                          ? CPU_COUNT(&mask)
                          : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(allowed, cgroup_core_limit().value_or(allowed)));
}

}  // namespace parasol
