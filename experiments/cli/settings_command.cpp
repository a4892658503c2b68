// The reference of all settings, as Markdown or JSON. scripts/write-settings stores both.

#include <fmt/ranges.h>

#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::string_view page_introduction = R"(# Settings

Each setting is a flag and a TOML key of the same name. [Running](running.md) explains how they fit
together. Where no default is shown, the setting is off, or its meaning says what it depends on.

This page is the output of `parasol settings`, and `scripts/write-settings` renews it.
)";

std::string cell(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '|' || letter == '*') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string accepted(const Setting& setting) {
  if (setting.choices.empty()) return setting.expectation();
  return fmt::format("`{}`", fmt::join(setting.choices, "`, `"));
}

void print_group(const std::string& title, const std::vector<Setting>& settings) {
  fmt::print("\n## {}\n\n| Setting | Meaning | Values | Default |\n| --- | --- | --- | --- |\n",
             title);
  for (const Setting& setting : settings) {
    fmt::print("| `{}` | {} | {} | {}|\n", setting.name.substr(0, setting.name.rfind(".name")),
               cell(setting.help), accepted(setting),
               setting.fallback ? fmt::format("`{}` ", to_text(*setting.fallback)) : "");
  }
}

/// What the Python package needs to know of each. One line for each keeps its changes readable.
void print_schema() {
  constexpr std::array kinds{"flag", "integer", "real", "reals", "text"};
  constexpr std::array roles{"deciding", "file", "operational", "contact"};
  std::vector<std::string> lines;
  for (const std::string& name : known_names()) {
    if (full_name(name) != name) continue;
    const Setting& setting = any_declaration(name);
    lines.push_back(fmt::format(R"(  "{}": {{"kind": "{}", "list": {}, "role": "{}"}})", name,
                                kinds.at(static_cast<std::size_t>(setting.kind)), setting.is_list,
                                roles.at(static_cast<std::size_t>(setting.role))));
  }
  fmt::print("{{\"settings\": {{\n{}\n}}}}\n", fmt::join(lines, ",\n"));
}

}  // namespace

int settings_command(const Words& words) {
  Arguments arguments =
      parse_arguments(words, {Setting::flag("json", "kinds and roles, for programs")});
  arguments.given.erase("plugin");
  if (arguments.help) {
    fmt::print(
        "Usage: parasol settings [--json] [--plugin FILE.so]\n\n"
        "Prints every setting of a run with its range and default, as Markdown. With --json, it\n"
        "prints each one's kind, and whether it decides a result.\n");
    return exit_finished;
  }
  if (!arguments.positional.empty() || !arguments.given.empty() || arguments.out ||
      arguments.force) {
    throw InputError("settings takes nothing but --json and --plugin: write parasol settings");
  }
  if (arguments.options.flag("json")) {
    print_schema();
    return exit_finished;
  }
  fmt::print("{}", page_introduction);
  for (const SettingGroup& group : all_setting_groups()) print_group(group.title, group.settings);
  return exit_finished;
}

}  // namespace parasol
