#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiments/config/declarations.hpp"

namespace parasol {

/// A command's words, after its name.
struct Arguments {
  /// Flags that are settings. Of a repeated flag, the last stands.
  RawConfig given;
  /// The command's own flags, with their defaults.
  Settings options;
  /// Every flag as it came, by full name.
  std::vector<std::pair<std::string, std::string>> in_order;
  std::vector<std::string> positional;
  std::optional<std::string> out;
  bool force = false;
  bool help = false;
};

/// Loads the plug-ins of all --plugin flags, or else of a .toml file among the words. Throws
/// InputError for an unknown flag, with the nearest spelling, or a missing value.
Arguments parse_arguments(const std::vector<std::string>& words,
                          const std::vector<Setting>& options = {});

/// The flags' settings, on top of those of the config file that is the first operand, if any.
RawConfig with_config_file(const Arguments& arguments);

/// For a command that takes one operand and no setting. `usage` is such as "status DIR".
const std::string& sole_operand(const Arguments& arguments, std::string_view usage);

/// The common settings, and then those of each rule, optimizer and compressor.
std::vector<SettingGroup> all_setting_groups();

/// The groups as --help shows them, with each setting's choices and default.
std::string describe_settings(const std::vector<SettingGroup>& groups);

/// For a command whose operand is a rule, which may be FILE.py:NAME.
std::vector<std::string> with_short_rule_name(std::vector<std::string> words);

}  // namespace parasol
