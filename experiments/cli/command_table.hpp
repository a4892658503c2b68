#pragma once

#include <vector>

#include "experiments/cli/commands.hpp"

namespace parasol {

struct Command {
  const char* name;
  const char* summary;
  /// Null for those of the Python package.
  int (*perform)(const Words&) = nullptr;
};

int devices_command(const Words& words);
int settings_command(const Words& words);

std::vector<Command> model_commands();
std::vector<Command> rule_commands();

}  // namespace parasol
