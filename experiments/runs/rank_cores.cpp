#include "experiments/runs/rank_cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include <fmt/format.h>

#include "actors/runtime/cores.hpp"

namespace parasol {
namespace {

bool has_variable(pid_t process, const std::string& name) {
  const std::string start = name + '=';
  std::ifstream entries(fmt::format("/proc/{}/environ", process));
  for (std::string entry; std::getline(entries, entry, '\0');) {
    if (entry.starts_with(start)) return true;
  }
  return false;
}

/// 0 if there is none in this namespace.
pid_t parent_of(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(line.find(':') + 1));
  }
  return 0;
}

/// The cores among which the launcher places its ranks, if that can be told.
std::optional<int> cores_of_launcher(const std::string& marker) {
  pid_t launcher = getppid();
  while (launcher > 0 && has_variable(launcher, marker)) launcher = parent_of(launcher);
  if (launcher == 0) return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  cpu_set_t own;
  cpu_set_t all;
  if (sched_getaffinity(0, sizeof own, &own) != 0 ||
      sched_getaffinity(launcher, sizeof all, &all) != 0) {
    return available_cores();
  }
  cpu_set_t common;
  CPU_AND(&common, &own, &all);
  // A daemon that keeps to cores of its own has bound the ranks elsewhere.
  return CPU_EQUAL(&common, &own) ? std::optional(CPU_COUNT(&all)) : std::nullopt;
}

}  // namespace

int cores_of_rank(const std::string& marker, int ranks) {
  const int own = available_cores();
  const int count = std::max(ranks, 1);
  int shared = cores_of_launcher(marker).value_or(own * count);
  // A container's quota is for all of its ranks together.
  shared = std::min(shared, cgroup_core_limit().value_or(shared));
  return std::clamp(shared / count, 1, own);
}

}  // namespace parasol
