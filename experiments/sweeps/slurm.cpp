#include "experiments/sweeps/slurm.hpp"

#include <algorithm>

#include <fmt/ranges.h>

namespace parasol {
namespace {

/// The nodes may be slower than the machine that made the estimate.
constexpr double time_allowance = 3;
constexpr double start_minutes = 10;
constexpr double longest_minutes = 24 * 60;
constexpr double memory_allowance = 1.25;
constexpr double spare_bytes = 500e6;
/// What CUDA's libraries take of the host's memory in each run: a usual figure.
constexpr double cuda_bytes = 1.5e9;

}  // namespace

std::string shell_word(const std::string& text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.,:/=+@";
  if (!text.empty() && text.find_first_not_of(plain) == std::string::npos) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + '\'';
}

std::string slurm_script(const SweepEstimate& estimate, double planning_bytes,
                         const std::vector<std::string>& command, int tasks) {
  int runs = 0;
  double seconds = 0;
  double longest = 0;
  double memory = 0;
  for (const SweepEstimate::Run& run : estimate.runs) {
    runs += run.state > RunState::failed ? 1 : 0;
    seconds += run.core_seconds;
    longest = std::max(longest, run.core_seconds);
    memory = std::max(memory, run.memory_bytes);
  }
  tasks = std::clamp((runs + estimate.threads - 1) / estimate.threads, 1, tasks);
  const double minutes = time_allowance * (seconds / tasks / estimate.threads + longest) / 60;
  if (estimate.gpus > 0) memory += cuda_bytes;
  const double bytes =
      spare_bytes + memory_allowance * (planning_bytes + estimate.threads * memory);
  std::vector<std::string> words;
  std::ranges::transform(command, std::back_inserter(words), shell_word);
  return fmt::format(
      "#!/bin/sh\n"
      "#SBATCH --job-name=parasol\n"
      "#SBATCH --array=1-{}\n"
      "#SBATCH --cpus-per-task={}\n"
      "{}"
      "#SBATCH --mem={:.0f}M\n"
      "#SBATCH --time={:.0f}\n"
      "#SBATCH --signal=B:TERM@60\n"
      "# Each task takes runs that no other has claimed. At the time limit they save checkpoints;\n"
      "# submit this again to carry on.\n"
      "cd {} || exit 1\n"
      "exec {}\n",
      tasks, estimate.threads,
      estimate.gpus > 0 ? fmt::format("#SBATCH --gres=gpu:{}\n", estimate.gpus) : "", bytes / 1e6,
      std::min(start_minutes + minutes, longest_minutes),
      shell_word(std::filesystem::current_path().string()), fmt::join(words, " "));
}

}  // namespace parasol
