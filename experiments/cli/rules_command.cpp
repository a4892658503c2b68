#include "experiments/cli/arguments.hpp"
#include "experiments/cli/command_table.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

void print_field(std::string_view label, std::string_view text) {
  if (!text.empty()) fmt::print("  {:<10}{}\n", label, text);
}

void print_rule(const RuleInfo& rule) {
  fmt::print("{}: {}\n\n", rule.name, rule.summary);
  print_field("worker", rule.worker);
  print_field("server", rule.server);
  print_field("where", "c is the centre, x the worker's replica, b the centre that it pulled");
  print_field("window", rule.takes_window ? "local steps before each commit" : "always 1");
  print_field("source", rule.source);
  print_field("note", rule.note);
  for (const Metric& metric : rule.metrics) {
    print_field("logs", fmt::format("commits/{}: {}", metric.name, metric.description));
  }
  if (rule.settings.empty()) {
    print_field("settings", "none");
  } else {
    fmt::print("{}", describe_settings(
                         {{.title = "Settings", .settings = within("rule", rule.settings)}}));
  }
}

void print_list() {
  for (const auto& [name, rule] : registered_rules()) {
    fmt::print("{:<12}{}\n", name, rule.summary);
    if (!rule.note.empty()) fmt::print("{:<12}{}\n", "", rule.note);
  }
  fmt::print("\n'parasol rules NAME' shows a rule's equations, source and settings.\n");
}

}  // namespace

int rules_command(const Words& words) {
  const Arguments arguments = parse_arguments(words);
  if (arguments.help) {
    fmt::print("Usage: parasol rules [NAME]\n\nLists the update rules, or describes one.\n");
  } else if (arguments.positional.size() > 1 || !arguments.given.empty() || arguments.out ||
             arguments.force) {
    throw InputError("rules takes at most a rule's name: write parasol rules [NAME]");
  } else if (arguments.positional.empty()) {
    print_list();
  } else {
    const Value name = declaration("rule.name").parse(arguments.positional.front());
    print_rule(registered_rules().at(std::get<std::string>(name)));
  }
  return exit_finished;
}

std::vector<Command> rule_commands() {
  return {{"rules", "list the update rules, or show one", rules_command}};
}

}  // namespace parasol
