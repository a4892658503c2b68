#pragma once

#include <vector>

#include "experiments/cli/command_table.hpp"

namespace parasol {

int completion_command(const Words& words, const std::vector<Command>& commands);

}  // namespace parasol
