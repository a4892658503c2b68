#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Settings as the user wrote them, by full name, not yet checked.
using RawConfig = std::map<std::string, std::string, std::less<>>;

struct SettingGroup {
  std::string title;
  std::vector<Setting> settings;
};

inline constexpr std::array budget_settings{"epochs",      "steps",      "max-time",
                                            "max-samples", "max-tokens", "max-commits",
                                            "max-rounds",  "target"};

/// All settings except those that rules, optimizers and compressors declare themselves.
const std::vector<SettingGroup>& setting_groups();

/// One of those. Throws std::logic_error for an unknown name.
const Setting& declaration(std::string_view name);

/// The settings of every rule, optimizer and compressor, a group for each, by full name.
std::vector<SettingGroup> component_groups();

/// As declaration(), or else one that accepts what any component with such a setting does.
const Setting& any_declaration(std::string_view name);

/// Deciding, for a name that no common setting has.
Setting::Role role_of(std::string_view name);
/// Whether a setting says only how a run is carried out, as `threads` does, and not what it finds.
bool is_operational(std::string_view name);
bool is_about_contact(std::string_view name);

/// `settings`, named `table.name`.
std::vector<Setting> within(std::string_view table, std::vector<Setting> settings);

/// The choice of a setting whose `names` are in the order of the enum.
template <class Enum, class Names>
Enum enum_named(const Names& names, const std::string& name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

/// "rule" is short for "rule.name"; other names stay as they are.
std::string full_name(const std::string& name);

/// Every name that a flag or a key may have, short forms included.
const std::vector<std::string>& known_names();

}  // namespace parasol
