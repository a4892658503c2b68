#pragma once

#include "experiments/config/resolver.hpp"

namespace parasol {

/// For a run of a parasol.Task: gives the settings that the task decides, such as its optimizer, as
/// if the user had. Throws InputError if the user has given others.
void add_settings_of_task(RawConfig& given);

/// Takes the settings that apply to a task, in place of resolve_model().
void resolve_task(Resolver& resolver);

}  // namespace parasol
