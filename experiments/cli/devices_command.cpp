#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "optimizers/devices/accelerator.hpp"
#include "optimizers/devices/gpus.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

int devices_command(const Words& words) {
  if (parse_arguments(words).help) {
    fmt::print(
        "Usage: parasol devices\n\n"
        "Lists the GPUs that CUDA_VISIBLE_DEVICES allows, with their free memory. --devices auto\n"
        "skips a busy one: others keep it active most of the time, or hold over half its "
        "memory.\n");
    return exit_finished;
  }
  if (!words.empty()) throw InputError("devices takes no arguments: write parasol devices");
  const GpuSurvey& survey = survey_gpus();
  if (survey.gpus.empty()) {
    fmt::print("There is no GPU: {}. Runs use the CPU.\n", survey.absence);
    return exit_finished;
  }
  constexpr std::string_view row = "{:<9}{:<32}{:<7}{:>9}{:>9}{:>8}  {}\n";
  fmt::print(row, "device", "name", "kind", "free", "total", "active", "state");
  for (const GpuInfo& gpu : survey.gpus) {
    fmt::print(row, fmt::format("cuda:{}", gpu.number), gpu.name,
               fmt::format("sm_{}", gpu.capability),
               gpu.free_bytes ? bytes_text(*gpu.free_bytes) : "?", bytes_text(gpu.total_bytes),
               gpu.percent_active ? fmt::format("{}%", *gpu.percent_active) : "?",
               gpu.busy() ? "busy" : "idle");
  }
  try {
    load_accelerator();
  } catch (const InputError& error) {
    fmt::print("\nBut {}.\n", error.what());
  }
  return exit_finished;
}

}  // namespace parasol
