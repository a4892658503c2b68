#include <vector>

#include "experiments/cli/commands.hpp"
#include "experiments/cli/versions.hpp"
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

Words command_names();

const std::vector<Command> commands{
    {"run", "train, and write a run file", run_command},
    {"resume", "continue a stopped run", resume_command},
    {"replay", "redo a run in its logged order", replay_command},
    {"join", "train as a node of another process's run", join_command},
    {"certs", "make the files for TLS between nodes", certs_command},
    {"sweep", "do a grid or a search of runs, and tune", sweep_command},
    {"status", "show how a sweep stands", status_command},
    {"table", "compare runs in a table"},
    {"plot", "draw runs"},
    {"report", "write one HTML page with both"},
    {"log", "write runs for TensorBoard or Weights & Biases"},
    {"pack", "bundle a sweep with its code, data and versions"},
    {"verify", "redo some runs of such a bundle, and compare"},
    {"reproduce", "redo a paper's figures, and check its claims"},
    {"data", "download a public dataset"},
    {"devices", "list the GPUs", devices_command},
    {"settings", "print the reference of all settings", settings_command},
    {"surface", "print a 2-D problem's values on a grid", surface_command},
    {"check", "try one batch, and show shapes, step time and memory", check_command},
    {"export", "write a run's trained model for PyTorch", export_command},
    {"predict", "write a trained model's outputs for a data file", predict_command},
    {"rules", "list the update rules, or show one", rules_command},
    {"new-rule", "start a rule of your own, in a new folder", new_rule_command},
    {"check-rule", "test that a rule converges, repeats, resumes and replays", check_rule_command},
    {"doctor", "check libraries, cores, GPUs, data and Python", doctor_command},
    {"setup", "get libtorch and Python's packages for an installed copy", setup_command},
    {"completion", "print the script that lets a shell complete these commands",
     [](const Words& words) { return completion_command(words, command_names()); }}};

Words command_names() {
  Words names;
  for (const Command& command : commands) names.emplace_back(command.name);
  return names;
}

void print_usage() {
  fmt::print("Parasol, a laboratory for distributed optimizers.\n\nUsage: parasol COMMAND\n\n");
  for (const Command& command : commands) fmt::print("  {:<12}{}\n", command.name, command.summary);
  fmt::print(
      "\n'parasol COMMAND --help' lists a command's flags; 'parasol --version' the libraries.\n");
}

}  // namespace

int dispatch(const Words& words) {
  if (words.empty()) throw InputError("no command is given: see 'parasol --help'");
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help") {
    print_usage();
    return exit_finished;
  }
  if (name == "--version") {
    fmt::print("{}", describe_versions());
    return exit_finished;
  }
  const Words rest(words.begin() + 1, words.end());
  for (const Command& command : commands) {
    if (command.name != name) continue;
    return command.perform != nullptr ? command.perform(rest) : python_command(name, rest);
  }
  throw InputError("unknown command '{}': did you mean '{}'?", name,
                   nearest_spelling(name, command_names()));
}

}  // namespace parasol
