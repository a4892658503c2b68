#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <toml++/toml.h>

namespace parasol {

struct PartSetting;

/// Begins a string that stands for bytes, with %E9 for 0xE9.
inline constexpr std::string_view percent_encoded = "percent-encoded:";

/// TOML that a user wrote. Everything here throws InputError.
class TomlDocument {
 public:
  /// `source` names the text in errors.
  TomlDocument(std::string_view text, std::string source);
  /// Refuses a file without settings.
  static TomlDocument read(const std::filesystem::path& path);

  const toml::table& root() const { return root_; }
  /// Puts the node's file and line before the work's error, unless an inner call has.
  void at(const toml::node& node, const std::function<void()>& work) const;
  /// Hands the top-level `plugin`, if any, to `load`. Its rules bring keys, so this comes first.
  void load_plugins_with(std::string (*load)(std::string_view)) const;

 private:
  /// `kind` is what the node's texts name, if anything.
  void load_parts_in(const toml::node& node, const PartSetting* kind) const;

  std::string source_;
  toml::table root_;
};

/// A plain value, or a list of them, as it would follow the flag `name`.
std::string text_of(const toml::node& node, const std::string& name);

/// Refuses a name that no setting has.
void check_key(const std::string& name);

}  // namespace parasol
