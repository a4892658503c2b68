#pragma once

#include "experiments/config/declarations.hpp"

namespace parasol {

/// Loads the plug-ins, checks what was given and adds the defaults, except those that depend on a
/// file. The result holds only settings that apply, and resolving it again changes nothing. Throws
/// InputError.
Settings resolve(RawConfig given);

/// The name of the model or problem in resolved settings.
std::string task_of(const Settings& settings);

}  // namespace parasol
