#pragma once

#include "experiments/cli/commands.hpp"

namespace parasol {

int check_command(const Words& words);
int export_command(const Words& words);
int predict_command(const Words& words);

}  // namespace parasol
