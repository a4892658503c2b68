#include "experiments/config/declarations.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "experiments/config/cluster_settings.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

/// Keeps every count exact in a double.
constexpr double most_counted = 1e15;

Setting count(std::string name, std::string help, double least = 1) {
  return Setting::integer(std::move(name), std::move(help)).at_least(least).at_most(most_counted);
}

SettingGroup method_group() {
  return {
      .title = "Rule and workers",
      .settings = {Setting::text("rule.name", "the update rule; see 'parasol rules'")
                       .one_of(rule_names())
                       .by_default("downpour"),
                   count("workers", "replicas that train at once").at_most(1e5).by_default(4),
                   count("window", "local steps per commit").at_most(1e7).by_default(1),
                   Setting::integer("seed", "decides initial weights, batches, noise and timing")
                       .at_least(0)
                       .by_default(0)}};
}

SettingGroup problem_group() {
  return {
      .title = "Analytic problem, instead of model and data",
      .settings = {Setting::text("problem", "beale, quadratic, rosenbrock or tridiagonal:SIZE"),
                   Setting::reals("start", "the starting point, as in --start=-3,-2"),
                   Setting::real("start-spread",
                                 "each worker starts up to this far from start, in each coordinate")
                       .at_least(0),
                   Setting::real("noise", "standard deviation added to each gradient coordinate")
                       .at_least(0)
                       .by_default(0)}};
}

SettingGroup optimizer_group() {
  std::vector<std::string> optimizers;
  for (const auto& optimizer : local_optimizers()) optimizers.push_back(optimizer.name);
  return {
      .title = "Local optimizer",
      .settings = {
          Setting::text("optimizer.name", "as in torch.optim")
              .one_of(optimizers)
              .by_default("adam"),
          Setting::real("lr", "learning rate; by default PyTorch's for that optimizer").at_least(0),
          Setting::real("clip-value", "limit on each element of a gradient").above(0),
          Setting::real("clip-norm", "limit on the Euclidean norm of a gradient").above(0),
          Setting::text("schedule.name", "how the rate follows the samples of all workers")
              .one_of({"constant", "linear", "cosine", "step", "exponential"})
              .by_default("constant"),
          count("schedule.warmup", "samples over which the rate first rises from 0", 0)
              .by_default(0),
          count("schedule.samples", "linear, cosine: where the decay ends; by default the budget"),
          Setting::real("schedule.final", "linear, cosine: the last rate, as a share of lr")
              .at_least(0)
              .by_default(0),
          count("schedule.every", "step, exponential: samples per schedule.factor"),
          Setting::real("schedule.factor", "step, exponential: multiplies the rate")
              .above(0)
              .by_default(0.1)}};
}

SettingGroup budget_group() {
  return {
      .title = "Budget: the first that is reached ends the run (with none: 1 epoch or 1000 steps)",
      .settings = {
          Setting::real("epochs", "passes of each worker over its part, after which it retires")
              .above(0)
              .at_most(1e6),
          count("steps", "for a problem: local steps of each worker, after which it retires"),
          Setting::real("max-time", "seconds on the run's clock").above(0).at_most(1e9),
          count("max-samples", "samples committed by all workers"),
          count("max-commits", "commits by all workers"),
          Setting::real("target", "test accuracy (0 to 1) to reach; for a problem, its gap")
              .at_least(0)}};
}

SettingGroup clock_group() {
  return {.title = "Clock",
          .settings = {
              Setting::text("clock", "sim repeats bit for bit; real takes messages as they arrive")
                  .one_of({"sim", "real"})
                  .by_default("sim"),
              count("threads", "size of the compute pool; by default the available cores")
                  .at_most(1024)}};
}

SettingGroup output_group() {
  return {
      .title = "Evaluation and output",
      .settings = {
          count("eval-every",
                "samples between evaluations, 0 for the end only; by default one epoch, or ten "
                "steps per worker",
                0),
          Setting::real("eval-seconds", "seconds on the run's clock between evaluations").above(0),
          Setting::flag("eval-train", "also evaluate train_loss and grad_norm"),
          count("log-every", "keep every k-th row of commits, steps and trajectory").by_default(1),
          Setting::real("checkpoint-every", "seconds between checkpoints, 0 for Ctrl-C only")
              .at_least(0)
              .by_default(120),
          Setting::flag("keep-checkpoint", "keep it at the end, to resume with a larger budget"),
          Setting::flag("quiet", "no progress output")}};
}

const Setting* find_declaration(std::string_view name,
                                const std::vector<SettingGroup>& groups = setting_groups()) {
  for (const SettingGroup& group : groups) {
    const auto found = std::ranges::find(group.settings, name, &Setting::name);
    if (found != group.settings.end()) return &*found;
  }
  return nullptr;
}

std::vector<std::string> collect_names() {
  constexpr std::string_view suffix = ".name";
  std::set<std::string> names;
  for (const auto& groups : {setting_groups(), component_groups()}) {
    for (const SettingGroup& group : groups) {
      for (const Setting& setting : group.settings) {
        const std::string& name = setting.name;
        names.insert(name);
        if (name.ends_with(suffix)) names.insert(name.substr(0, name.size() - suffix.size()));
      }
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

const std::vector<SettingGroup>& setting_groups() {
  static const std::vector<SettingGroup> groups{method_group(),    model_group(),  problem_group(),
                                                optimizer_group(), budget_group(), clock_group(),
                                                cluster_group(),   node_group(),   output_group()};
  return groups;
}

const Setting& declaration(std::string_view name) {
  const Setting* found = find_declaration(name);
  if (found == nullptr) throw std::logic_error("no setting is called " + std::string(name));
  return *found;
}

std::vector<SettingGroup> component_groups() {
  std::vector<SettingGroup> groups;
  for (const auto& [name, rule] : registered_rules()) {
    groups.push_back({.title = "rule " + name, .settings = within("rule", rule.settings)});
  }
  for (const auto& optimizer : local_optimizers()) {
    groups.push_back({.title = "optimizer " + optimizer.name,
                      .settings = within("optimizer", optimizer.settings)});
  }
  std::erase_if(groups, [](const SettingGroup& group) { return group.settings.empty(); });
  return groups;
}

const Setting& any_declaration(std::string_view name) {
  static const std::vector<SettingGroup> components = component_groups();
  const Setting* found = find_declaration(name, components);
  return found != nullptr ? *found : declaration(name);
}

std::vector<Setting> within(std::string_view table, std::vector<Setting> settings) {
  const std::string prefix = std::string(table) + '.';
  for (Setting& setting : settings) {
    setting.name.insert(0, prefix);
    if (!setting.replaced.empty()) setting.replaced.insert(0, prefix);
  }
  return settings;
}

std::string full_name(const std::string& name) {
  return find_declaration(name + ".name") != nullptr ? name + ".name" : name;
}

const std::vector<std::string>& known_names() {
  static const std::vector<std::string> names = collect_names();
  return names;
}

}  // namespace parasol
