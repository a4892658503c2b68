#include "experiments/cli/command_table.hpp"

namespace parasol {

std::vector<Command> model_commands() { return {}; }

}  // namespace parasol
