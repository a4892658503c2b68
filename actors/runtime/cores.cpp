#include "actors/runtime/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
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

}  // namespace

std::optional<int> cgroup_core_limit(const fs::path& root) {
  std::optional<int> limit;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const std::string& controllers = fields[1];
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), "cpu") == 0) continue;
    // In a container the group's own folder may be mounted as the top, so look at every level.
    const fs::path top = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of(top / group))
        limit = std::min(limit.value_or(*quota), *quota);
      if (group.empty()) break;
    }
  }
  return limit;
}

int available_cores() {
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0
                          ? CPU_COUNT(&mask)
                          : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(allowed, cgroup_core_limit().value_or(allowed)));
}

}  // namespace parasol
