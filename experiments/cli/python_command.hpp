#pragma once

#include <string>

#include "experiments/cli/commands.hpp"

namespace parasol {

/// Sets the environment for a script of python/scripts/, and returns the words that run it.
Words prepare_python(const std::string& script);

}  // namespace parasol
