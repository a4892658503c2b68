#include "experiments/cli/arguments.hpp"
#include "experiments/cli/command_table.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "optimizers/devices/accelerator.hpp"
#include "optimizers/devices/cards.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

int devices_command(const Words& words) {
  if (parse_arguments(words).help) {
    fmt::print(
        "Usage: parasol devices\n\n"
        "Lists the cards that CUDA_VISIBLE_DEVICES allows, with their free memory. --devices auto\n"
        "skips a busy one: others keep it active most of the time, or hold over half its "
        "memory.\n");
    return exit_finished;
  }
  if (!words.empty()) throw InputError("devices takes no arguments: write parasol devices");
  const CardSurvey& survey = survey_cards();
  if (survey.cards.empty()) {
    fmt::print("There is no card: {}. Runs use the processor.\n", survey.absence);
    return exit_finished;
  }
  constexpr std::string_view row = "{:<9}{:<32}{:<7}{:>9}{:>9}{:>8}  {}\n";
  fmt::print(row, "device", "name", "kind", "free", "total", "active", "state");
  for (const CardInfo& card : survey.cards) {
    fmt::print(row, fmt::format("cuda:{}", card.number), card.name,
               fmt::format("sm_{}", card.capability),
               card.free_bytes ? bytes_text(*card.free_bytes) : "?", bytes_text(card.total_bytes),
               card.percent_active ? fmt::format("{}%", *card.percent_active) : "?",
               card.busy() ? "busy" : "idle");
  }
  try {
    load_accelerator();
  } catch (const InputError& error) {
    fmt::print("\nBut {}.\n", error.what());
  }
  return exit_finished;
}

}  // namespace parasol
