#pragma once

#include "experiments/cli/commands.hpp"

namespace parasol {

int new_rule_command(const Words& words);
int check_rule_command(const Words& words);

}  // namespace parasol
