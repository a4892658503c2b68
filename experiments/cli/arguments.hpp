#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiments/config/declarations.hpp"

namespace parasol {

/// A command's words, after its name.
struct Arguments {
  /// Flags that are settings. Of a repeated flag, the last stands.
  Given given;
  std::vector<std::string> positional;
  std::optional<std::string> out;
  bool force = false;
  bool help = false;
};

/// Throws InputError for an unknown flag, with the nearest spelling, or a missing value.
Arguments parse_arguments(const std::vector<std::string>& words);

/// The groups as --help shows them, with each setting's choices and default.
std::string describe_settings(const std::vector<SettingGroup>& groups);

}  // namespace parasol
