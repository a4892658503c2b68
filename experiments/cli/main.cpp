#include <algorithm>
#include <array>

#include "experiments/cli/commands.hpp"
#include "experiments/cli/display.hpp"
#include "experiments/runs/provenance.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"
#include "optimizers/runtime/maths_thread.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*perform)(const Arguments&);
};

constexpr std::array<Command, 4> commands{{
    {.name = "run", .summary = "train, and write a run file", .perform = run_command},
    {.name = "resume", .summary = "continue a stopped run", .perform = resume_command},
    {.name = "replay", .summary = "redo a run in its logged order", .perform = replay_command},
    {.name = "rules", .summary = "list the update rules, or show one", .perform = rules_command},
}};

void print_usage() {
  fmt::print("Parasol, a laboratory for distributed optimizers.\n\nUsage: parasol COMMAND\n\n");
  for (const Command& command : commands) fmt::print("  {:<9}{}\n", command.name, command.summary);
  fmt::print(
      "\n'parasol COMMAND --help' lists a command's flags; 'parasol --version' the build.\n");
}

int dispatch(const std::vector<std::string>& words) {
  prepare_maths_thread();
  if (words.empty()) throw InputError("no command is given: see 'parasol --help'");
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help") {
    print_usage();
    return exit_finished;
  }
  if (name == "--version") {
    const Attributes facts = provenance();
    const auto fact = [&](const char* key) { return std::get<std::string>(facts.at(key)); };
    fmt::print("parasol {} (commit {}, libtorch {})\n", fact("parasol_version"), fact("git_commit"),
               fact("libtorch_version"));
    return exit_finished;
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == name) {
      return command.perform(parse_arguments({words.begin() + 1, words.end()}));
    }
    names.emplace_back(command.name);
  }
  throw InputError("unknown command '{}': did you mean '{}'?", name, nearest_spelling(name, names));
}

}  // namespace
}  // namespace parasol

int main(int argc, char** argv) {
  try {
    return parasol::dispatch({argv + 1, argv + argc});
  } catch (const parasol::InputError& error) {
    parasol::complain(error.what());
    return parasol::exit_bad_input;
  } catch (...) {
    parasol::complain(parasol::describe_current_exception());
    return parasol::exit_failed;
  }
}
