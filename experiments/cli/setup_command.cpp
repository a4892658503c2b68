// The launcher does 'parasol setup' itself, so only a program in its build folder comes here.

#include <fmt/format.h>

#include "experiments/cli/commands.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

int setup_command(const Words& words) {
  if (words != Words{"--help"} && words != Words{"-h"}) {
    throw InputError("setup is for an installed copy, and this one is not: run scripts/build");
  }
  fmt::print(
      "Usage: parasol setup\n\n"
      "Gets libtorch and Python's packages for an installed copy. This one is in its build "
      "folder,\n"
      "where scripts/build does that.\n");
  return exit_finished;
}

}  // namespace parasol
