#pragma once

#include "experiments/config/resolver.hpp"

namespace parasol {

SettingGroup model_group();

/// Takes the settings of the model and its data.
void resolve_model(Resolver& resolver);

/// Whether this setting of the model or its data names a file, which counts by its contents.
bool names_model_input(std::string_view name, const Value& value);

}  // namespace parasol
