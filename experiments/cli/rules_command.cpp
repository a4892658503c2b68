#include <fmt/ranges.h>

#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

void print_field(std::string_view label, std::string_view text) {
  if (!text.empty()) fmt::print("  {:<10}{}\n", label, text);
}

std::string aliases_of(const RuleInfo& rule) {
  std::vector<std::string> names;
  for (const auto& [alias, name] : rule_aliases()) {
    if (name == rule.name) names.push_back(alias);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string use_of_optimizer(const RuleInfo& rule) {
  if (rule.optimizer_use == OptimizerUse::none) return "none but its own form of SGD";
  if (rule.optimizer_use == OptimizerUse::on_server) return "on the server";
  return rule.make_gradient_form ? "on the workers, or with server-optimizer on the server"
                                 : "on the workers";
}

std::string own_defaults(const RuleDefaults& defaults) {
  std::vector<std::string> own;
  if (!defaults.optimizer.empty()) own.push_back("optimizer " + defaults.optimizer);
  if (defaults.window == RuleDefaults::local_epoch) own.emplace_back("a window of one local epoch");
  if (defaults.window > 1) own.push_back(fmt::format("window {}", defaults.window));
  if (defaults.lr > 0) own.push_back(fmt::format("for a model lr {}", defaults.lr));
  if (!defaults.compression.empty()) own.push_back("compression " + defaults.compression);
  if (defaults.reset) own.emplace_back("optimizer.reset");
  return fmt::format("{}", fmt::join(own, ", "));
}

void print_rule(const RuleInfo& rule) {
  fmt::print("{}: {}\n\n", rule.name, rule.summary);
  print_field("worker", rule.worker);
  print_field("server", rule.server);
  print_field("where", "c is the centre, x the worker's replica, b the centre that it pulled");
  print_field("window", rule.takes_window ? "local steps before each commit" : "always 1");
  print_field("optimizer", use_of_optimizer(rule));
  print_field("clients", rule.takes_clients ? "it can have a population, and local-epochs" : "");
  print_field("defaults", own_defaults(rule.defaults));
  print_field("alias", aliases_of(rule));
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
    fmt::print("{:<17} {}\n", name, rule.summary);
    if (!rule.note.empty()) fmt::print("{:<17} {}\n", "", rule.note);
    const std::string aliases = aliases_of(rule);
    if (!aliases.empty()) fmt::print("{:<17} Also called {}.\n", "", aliases);
  }
  fmt::print("\n'parasol rules NAME' shows a rule's equations, source and settings.\n");
}

}  // namespace

int rules_command(const Words& words) {
  Arguments arguments = parse_arguments(with_short_rule_name(words));
  arguments.given.erase("plugin");
  if (arguments.help) {
    fmt::print(
        "Usage: parasol rules [NAME] [--plugin FILE.so]\n\nLists the update rules, or describes "
        "one.\n");
  } else if (arguments.positional.size() > 1 || !arguments.given.empty() || arguments.out ||
             arguments.force) {
    throw InputError("rules takes at most a rule's name: write parasol rules [NAME]");
  } else if (arguments.positional.empty()) {
    print_list();
  } else {
    const Value name = declaration("rule.name").parse(arguments.positional.front());
    print_rule(registered_rules().at(unaliased(std::get<std::string>(name))));
  }
  return exit_finished;
}

}  // namespace parasol
