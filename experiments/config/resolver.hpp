#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "experiments/config/declarations.hpp"

namespace parasol {

/// Moves given settings into checked ones, one by one. What nobody takes is refused at the end, so
/// no setting can be silently ignored.
class Resolver {
 public:
  /// Throws InputError for a name that no setting has.
  explicit Resolver(RawConfig given);

  bool is_given(std::string_view name) const { return given_.contains(name); }
  /// The given value, which stays to be taken.
  std::optional<Value> peek(std::string_view name) const;

  /// The given value, or else the default if there is one.
  void take(std::string_view name) { take_setting(declaration(name)); }
  void take_setting(const Setting& setting);
  void take_all(std::initializer_list<std::string_view> names);
  /// The given value, or else `fallback`.
  void take_or(std::string_view name, Value fallback);
  /// The settings of a rule or an optimizer, such as ("rule", its declarations).
  void take_component(const std::string& table, const std::vector<Setting>& settings);

  /// Throws "NAME has no effect WHEN: remove it" for the first of these that is given.
  void refuse(std::initializer_list<std::string_view> names, std::string_view when) const;

  Settings& settings() { return settings_; }
  Settings finish();

 private:
  RawConfig given_;
  Settings settings_;
};

}  // namespace parasol
