#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "experiments/config/declarations.hpp"

namespace parasol {

/// `source` names the text in errors. Throws InputError.
Given parse_toml(std::string_view text, const std::string& source);

Given read_toml_file(const std::filesystem::path& path);

/// Text that parse_toml() and resolve() turn back into the same settings.
std::string to_toml(const Settings& settings);

}  // namespace parasol
