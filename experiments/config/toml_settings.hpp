#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "experiments/config/declarations.hpp"

namespace parasol {

/// `source` names the text in errors. Throws InputError.
RawConfig parse_toml(std::string_view text, const std::string& source);

RawConfig read_toml_file(const std::filesystem::path& path);

/// Calls choose_plugins() with a config or sweep file's `plugin`, if it is a file and has one.
void choose_plugins_of(const std::filesystem::path& path);

/// Text that parse_toml() and resolve() turn back into the same settings.
std::string to_toml(const Settings& settings);

/// A path may hold any bytes, and TOML and JSON only UTF-8. Other text becomes "percent-encoded:"
/// and its bytes as in a URL, which reading TOML undoes.
std::string as_utf8(const std::string& text);

}  // namespace parasol
