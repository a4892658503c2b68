#include "experiments/cli/model_commands.hpp"

#include "experiments/cli/command_table.hpp"

namespace parasol {

std::vector<Command> model_commands() {
  return {{"check", "try one batch, and show shapes, step time and memory", check_command},
          {"export", "write a run's trained model for PyTorch", export_command},
          {"predict", "write a trained model's outputs for a data file", predict_command}};
}

}  // namespace parasol
