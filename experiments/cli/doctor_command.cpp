#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include <ATen/Version.h>
#include <fmt/format.h>

#include "actors/runtime/cores.hpp"
#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/cli/versions.hpp"
#include "experiments/runs/data_source.hpp"
#include "experiments/runs/installation.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "experiments/runs/provenance.hpp"
#include "experiments/sweeps/slurm.hpp"
#include "optimizers/devices/accelerator.hpp"
#include "optimizers/devices/gpus.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// What is missing is needed only for some work. A problem makes the command fail.
enum class Grade : std::uint8_t { ok, missing, problem };

struct Finding {
  Grade grade = Grade::ok;
  std::string text;
  std::string fix{};
};

using Findings = std::vector<Finding>;

constexpr double least_free_bytes = 1e9;

Findings libraries() {
  Findings found;
  for (const auto& [name, version] : library_versions()) {
    found.push_back({.text = fmt::format("{} {}", name, version)});
    Dl_info file{};
    if (name == "libtorch" && dladdr(reinterpret_cast<void*>(&at::show_config), &file) != 0) {
      found.back().text += " in " + fs::path(file.dli_fname).parent_path().string();
    }
  }
  return found;
}

Findings cores() {
  const int usable = available_cores();
  const auto present = static_cast<int>(std::thread::hardware_concurrency());
  Findings found{{.text = std::get<std::string>(provenance().at("hardware"))},
                 {.text = fmt::format("{} of {} cores are usable", usable, present)}};
  if (usable < present) {
    const bool by_quota = cgroup_core_limit() == usable;
    found.back().grade = Grade::missing;
    found.back().fix = by_quota
                           ? "for more, raise the CPU quota of this container or job"
                           : "for more, widen the affinity: taskset, or Slurm's --cpus-per-task";
  }
  const double memory = available_memory();
  found.push_back({.text = fmt::format("{:.1f} GB of memory are free", memory / 1e9)});
  if (memory < least_free_bytes) {
    found.back().grade = Grade::problem;
    found.back().fix = "end other programs, or raise the memory limit of this container or job";
  }
  return found;
}

Findings gpus() {
  const GpuSurvey& survey = survey_gpus();
  Findings found;
  for (const GpuInfo& gpu : survey.gpus) {
    found.push_back({.text = fmt::format("cuda:{} {}, {}{}", gpu.number, gpu.name,
                                         bytes_text(gpu.total_bytes), gpu.busy() ? ", busy" : "")});
  }
  if (found.empty()) {
    found.push_back(
        {.grade = Grade::missing,
         .text = "there is no GPU: " + survey.absence,
         .fix = "to use one, have nvidia-smi list it, and CUDA_VISIBLE_DEVICES allow it"});
  }
  try {
    load_accelerator();
    found.push_back({.text = "the module for GPUs loads"});
  } catch (const InputError& error) {
    found.push_back(
        {.grade = Grade::missing,
         .text = error.what(),
         .fix = "install nvcc and PyTorch's CUDA wheel, and configure with -DPARASOL_CUDA=ON"});
  }
  return found;
}

Finding dataset(const std::string& name) {
  const std::string fetch = "run 'parasol data fetch " + name + "'";
  fs::path folder;
  try {
    folder = locate_dataset(name);
  } catch (const InputError&) {
    return {.grade = Grade::missing, .text = name + " is not installed", .fix = fetch};
  }
  try {
    read_dataset(folder, {.most_bytes = available_memory()});
  } catch (...) {
    return {.grade = Grade::problem,
            .text = fmt::format("{} cannot be read: {}", name, describe_current_exception()),
            .fix = fetch};
  }
  return {.text = fmt::format("{} in {}", name, folder.string())};
}

/// It takes downloads, and the files that a node is sent.
Finding cache() {
  std::error_code ignored;
  fs::path existing = fs::absolute(cache_folder());
  while (!fs::exists(existing, ignored) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  const std::string text = "the cache " + cache_folder().string();
  const std::string fix = "set XDG_CACHE_HOME to a folder of yours with room";
  if (!fs::is_directory(existing, ignored) || access(existing.c_str(), W_OK) != 0) {
    return {.grade = Grade::problem, .text = text + " cannot be written", .fix = fix};
  }
  const auto room = static_cast<double>(fs::space(existing, ignored).available);
  Finding found{.text = fmt::format("{} has {:.1f} GB free", text, room / 1e9)};
  if (room < least_free_bytes) found = {.grade = Grade::problem, .text = found.text, .fix = fix};
  return found;
}

Findings data() {
  Findings found;
  for (const std::string& name : dataset_names()) found.push_back(dataset(name));
  found.push_back(cache());
  return found;
}

/// What a command prints, and whether it succeeded.
std::pair<std::string, bool> printed_by(const Words& command) {
  std::string line;
  for (const std::string& word : command) line += shell_word(word) + ' ';
  // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted.
  std::FILE* const pipe = popen((line + "2>/dev/null").c_str(), "r");
  if (pipe == nullptr) return {"", false};
  std::string text;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) text += static_cast<char>(letter);
  return {text, pclose(pipe) == 0};
}

Findings python() {
  const auto [text, succeeded] = printed_by(prepare_python("diagnose.py"));
  Findings found;
  for (const std::string& line : split(text, '\n')) {
    const auto parts = split(line, '\t');
    if (parts.size() < 2) continue;
    const Grade grade = parts[0] == "ok"        ? Grade::ok
                        : parts[0] == "missing" ? Grade::missing
                                                : Grade::problem;
    found.push_back({.grade = grade, .text = parts[1], .fix = parts.size() > 2 ? parts[2] : ""});
  }
  if (!succeeded || found.empty()) {
    found.push_back({.grade = Grade::problem,
                     .text = installation().python + " cannot be started, or fails",
                     .fix = fmt::format("run {}, or set PARASOL_PYTHON to a Python 3.11 or later",
                                        installation().setup)});
  }
  return found;
}

Findings own_rules() {
  Findings found{{.text = "the CMake package is in " + installation().cmake_package.string()}};
  if (std::error_code ignored; !fs::is_directory(installation().cmake_package, ignored)) {
    found.back() = {.grade = Grade::problem,
                    .text = installation().cmake_package.string() + " is gone",
                    .fix = "build or install Parasol again"};
  }
  for (const auto& [tool, package] : {std::pair{"c++", "g++"}, {"cmake", "cmake"}}) {
    const auto [text, succeeded] = printed_by({tool, "--version"});
    found.push_back(succeeded ? Finding{.text = text.substr(0, text.find('\n'))}
                              : Finding{.grade = Grade::missing,
                                        .text = fmt::format("{} is not on the PATH", tool),
                                        .fix = fmt::format("apt-get install {}", package)});
  }
  return found;
}

/// Returns the number of problems.
int print_section(std::string_view title, const Findings& findings) {
  constexpr std::array labels{"ok", "missing", "PROBLEM"};
  fmt::print("{}\n", title);
  for (const Finding& finding : findings) {
    fmt::print("  {:<9}{}\n", labels.at(static_cast<std::size_t>(finding.grade)),
               one_line(finding.text));
    if (!finding.fix.empty()) fmt::print("{:11}fix: {}\n", "", one_line(finding.fix));
  }
  fmt::print("\n");
  std::fflush(stdout);
  return static_cast<int>(std::ranges::count(findings, Grade::problem, &Finding::grade));
}

}  // namespace

int doctor_command(const Words& words) {
  if (parse_arguments(words).help) {
    fmt::print(
        "Usage: parasol doctor\n\n"
        "Reports libraries, cores, GPUs, data, Python and the tools that build a rule, with a "
        "fix\n"
        "for whatever is amiss. Exits 1 for a PROBLEM, but not for what only some work would "
        "miss.\n");
    return exit_finished;
  }
  if (!words.empty()) throw InputError("doctor takes nothing more: write parasol doctor");
  // The module must be loaded before libtorch computes anything.
  const Findings of_gpus = gpus();
  int problems = print_section("Libraries", libraries());
  problems += print_section("Cores", cores());
  problems += print_section("GPUs", of_gpus);
  problems += print_section("Data", data());
  problems += print_section("Python", python());
  problems += print_section("Building a rule", own_rules());
  fmt::print("Problems: {}.\n", problems == 0 ? "none" : std::to_string(problems));
  return problems == 0 ? exit_finished : exit_failed;
}

}  // namespace parasol
