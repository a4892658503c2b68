#include <array>

#include "experiments/cli/commands.hpp"
#include "experiments/runs/provenance.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

struct Command {
  const char* name;
  const char* summary;
  /// Null for those of the Python package.
  int (*perform)(const Words&) = nullptr;
};

constexpr std::array commands{
    Command{"run", "train, and write a run file", run_command},
    Command{"resume", "continue a stopped run", resume_command},
    Command{"replay", "redo a run in its logged order", replay_command},
    Command{"sweep", "do a grid or a search of runs, and tune", sweep_command},
    Command{"status", "show how a sweep stands", status_command},
    Command{"table", "compare runs in a table"},
    Command{"plot", "draw runs"},
    Command{"report", "write one HTML page with both"},
    Command{"reproduce", "redo a paper's figures, and check its claims"},
    Command{"data", "download a public dataset"},
    Command{"rules", "list the update rules, or show one", rules_command},
    Command{"surface", "print a 2-D problem's values on a grid", surface_command},
};

void print_usage() {
  fmt::print("Parasol, a laboratory for distributed optimizers.\n\nUsage: parasol COMMAND\n\n");
  for (const Command& command : commands) fmt::print("  {:<11}{}\n", command.name, command.summary);
  fmt::print(
      "\n'parasol COMMAND --help' lists a command's flags; 'parasol --version' the build.\n");
}

int dispatch(const Words& words) {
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
  const Words rest(words.begin() + 1, words.end());
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == name) {
      return command.perform != nullptr ? command.perform(rest) : python_command(name, rest);
    }
    names.emplace_back(command.name);
  }
  throw InputError("unknown command '{}': did you mean '{}'?", name, nearest_spelling(name, names));
}

}  // namespace
}  // namespace parasol

int main(int argc, char** argv) {
  return parasol::guarded([&] { return parasol::dispatch({argv + 1, argv + argc}); });
}
