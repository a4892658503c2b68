#include "experiments/runs/provenance.hpp"

#include <sys/utsname.h>

#include <fstream>
#include <iterator>
#include <random>

#include <ATen/Version.h>
#include <boost/version.hpp>
#include <fmt/format.h>
#include <torch/version.h>

#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/cores.hpp"
#include "build_info.hpp"
#include "data/runfile/run_writer.hpp"
#include "experiments/spec/code_hash.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// The name, and the family and model numbers, since virtual machines often blur the name.
std::string cpu() {
  std::map<std::string, std::string> facts;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const auto parts = split(line, ':');
    if (parts.size() >= 2) facts.emplace(parts[0], parts[1]);
  }
  utsname system{};
  uname(&system);
  if (!facts.contains("model name")) return fmt::format("{} {}", system.machine, facts["CPU part"]);
  return fmt::format("{} (family {}, model {}, {})", facts["model name"], facts["cpu family"],
                     facts["model"], at::get_cpu_capability());
}

}  // namespace

Attributes provenance() {
  static const Attributes facts{
      {"parasol_version", PARASOL_VERSION},
      {"git_commit", PARASOL_GIT_COMMIT},
      {"build_hash", build_hash()},
      {"compiler", PARASOL_COMPILER},
      {"libtorch_version", TORCH_VERSION},
      {"caf_version", ActorSystem::library_version()},
      {"hdf5_version", RunWriter::library_version()},
      {"boost_version", fmt::format("{}.{}", BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000)},
      {"hardware", cpu()},
      {"cores", available_cores()}};
  return facts;
}

std::string new_run_id() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}", device(), device());
}

}  // namespace parasol
