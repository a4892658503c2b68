#pragma once

#include "experiments/config/resolver.hpp"

namespace parasol {

/// The `data.name` of a plug-in's model that reads no file.
inline constexpr const char* no_data = "none";

SettingGroup model_group();

/// Takes the settings of the model and its data.
void resolve_model(Resolver& resolver);

/// Whether a setting with this value names a file or a folder.
bool names_file(std::string_view name, const Value& value);

}  // namespace parasol
