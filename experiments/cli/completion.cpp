// A completion script is the names that are declared here, and the code in shell/complete.*.

#include <set>

#include <fmt/ranges.h>

#include "data/readers/text_file.hpp"
#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/runs/installation.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::string declared_names(const Words& command_names) {
  std::set<std::string> flags;
  std::string cases;
  for (const std::string& name : known_names()) {
    if (name.ends_with(".name")) continue;
    flags.insert("--" + name);
    const auto& choices = any_declaration(full_name(name)).choices;
    if (choices.empty()) continue;
    cases += fmt::format("    --{}) echo '{}' ;;\n", name, fmt::join(choices, " "));
  }
  return fmt::format(
      "_parasol_commands() {{ echo '{}'; }}\n"
      "_parasol_settings() {{ echo '{}'; }}\n"
      "_parasol_choices() {{\n  case $1 in\n{}  esac\n}}\n",
      fmt::join(command_names, " "), fmt::join(flags, " "), cases);
}

std::string shell_code(const std::string& shell) {
  return read_text_file(installation().resources / ("experiments/cli/shell/complete." + shell),
                        1U << 20U);
}

}  // namespace

int completion_command(const Words& words, const Words& command_names) {
  const Arguments arguments = parse_arguments(words);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol completion bash|zsh\n\n"
        "Prints the script that completes commands, flags and their choices. To use it:\n\n"
        "  eval \"$(parasol completion bash)\"\n");
    return exit_finished;
  }
  const std::string& shell = sole_operand(arguments, "completion bash|zsh");
  if (shell != "bash" && shell != "zsh") {
    throw InputError("there is no completion for '{}': give bash or zsh", shell);
  }
  fmt::print("{}{}{}", declared_names(command_names), shell_code("sh"), shell_code(shell));
  return exit_finished;
}

}  // namespace parasol
