#include "experiments/config/declarations.hpp"

#include <algorithm>
#include <mutex>
#include <set>
#include <stdexcept>

#include "experiments/config/cluster_settings.hpp"
#include "experiments/config/device_settings.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/population_settings.hpp"
#include "experiments/config/robustness_settings.hpp"
#include "experiments/config/rule_settings.hpp"
#include "experiments/plugins/external_task.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/local/schedule.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/robust/catalogue.hpp"

namespace parasol {
namespace {

/// Keeps every count exact in a double.
constexpr double most_counted = 1e15;

Setting count(std::string name, std::string help, double least = 1) {
  return Setting::integer(std::move(name), std::move(help)).at_least(least).at_most(most_counted);
}

SettingGroup method_group() {
  auto rules = rule_names();
  for (const auto& [alias, rule] : rule_aliases()) rules.push_back(alias);
  return {.title = "Rule and workers",
          .settings = {
              Setting::text("rule.name", "the update rule, or FILE.py:NAME; see 'parasol rules'")
                  .one_of(rules)
                  .by_default("downpour"),
              Setting::text("rule-file", "where a rule in Python came from; a run fills it in")
                  .as(Setting::Role::file),
              count("workers", "replicas that train at once").at_most(1e5).by_default(4),
              count("window", "local steps per commit; some rules have a default of their own")
                  .at_most(1e7)
                  .by_default(1),
              Setting::real("local-epochs",
                            "instead, passes over a worker's or client's own part; 1 for federated "
                            "rules and with clients")
                  .above(0)
                  .at_most(1e4),
              Setting::integer("seed", "decides initial weights, batches, noise and timing")
                  .at_least(0)
                  .by_default(0),
              Setting::text("plugin",
                            "shared libraries with more rules, problems or models, comma-separated")
                  .as_list()
                  .as(Setting::Role::file)}};
}

SettingGroup problem_group() {
  return {
      .title = "Analytic problem, instead of model and data",
      .settings = {
          Setting::text("problem",
                        "beale, quadratic, rosenbrock, tridiagonal:SIZE, quadratics:SIZE, "
                        "least-squares:SIZE, logistic:SIZE, or logistic with data"),
          Setting::real(
              "l2", "logistic with data: the penalty is this times |x|^2 / 2; by default 1 / rows")
              .above(0),
          Setting::reals("start", "the starting point, as in --start=-3,-2"),
          Setting::real("start-spread",
                        "each worker starts up to this far from start, in each coordinate")
              .at_least(0),
          Setting::real("noise", "standard deviation added to each gradient coordinate")
              .at_least(0)
              .by_default(0),
          Setting::real("noise-tail",
                        "makes the noise Student's t times noise, with these degrees of freedom; "
                        "up to 2, its variance is infinite")
              .above(1),
          count("rows-per-step", "of a regression, drawn at random; by default all").at_most(1e9),
          Setting::real("heterogeneity",
                        "gives each worker its own optimum: the root mean square by which their "
                        "gradient coordinates differ from the mean")
              .at_least(0)}};
}

SettingGroup optimizer_group() {
  std::vector<std::string> optimizers;
  for (const auto& optimizer : local_optimizers()) optimizers.push_back(optimizer.name);
  optimizers.emplace_back(tasks_own);
  std::vector<std::string> on_server = optimizers;
  on_server.insert(on_server.end(), {"momentum", "yogi"});
  return {
      .title = "Local optimizer",
      .settings = {
          Setting::text("optimizer.name", "as in torch.optim; some rules have sgd by default")
              .one_of(optimizers)
              .by_default("adam"),
          Setting::flag("optimizer.reset", "fresh moments for each window; some rules' default"),
          Setting::text("server-optimizer",
                        "steps on the gradients that workers commit; it takes lr and optimizer.*. "
                        "On fedavg: sgd, momentum, adam or yogi, which take rule.*")
              .one_of(on_server),
          Setting::real("lr", "learning rate; by default the rule's own, or PyTorch's").at_least(0),
          Setting::real("clip-value", "limit on each element of a gradient").above(0),
          Setting::real("clip-norm", "limit on the Euclidean norm of a gradient").above(0),
          Setting::text("schedule.name", "how the rate follows the samples of all workers")
              .one_of({Schedule::shape_names.begin(), Schedule::shape_names.end()})
              .by_default("constant"),
          count("schedule.warmup", "samples over which the rate first rises from 0", 0)
              .by_default(0),
          count("schedule.warmup-steps", "the same in local steps for each worker").at_most(1e9),
          count("schedule.samples", "linear, cosine: where the decay ends; by default the budget"),
          Setting::real("schedule.final", "linear, cosine: the last rate, as a share of lr")
              .at_least(0)
              .by_default(0),
          count("schedule.every", "step, exponential: samples per schedule.factor"),
          Setting::real("schedule.factor", "step, exponential: multiplies the rate")
              .above(0)
              .by_default(0.1),
          Setting::text("schedule.pace", "how a worker counts the others' samples between pulls")
              .one_of({"measured", "equal"})
              .by_default("measured")}};
}

SettingGroup budget_group() {
  return {
      .title = "Budget: the first that is reached ends the run (with none: 1 epoch or 1000 steps)",
      .settings = {
          Setting::real("epochs", "times the training set's size, in samples of all workers")
              .above(0)
              .at_most(1e6),
          count("steps", "local steps for each worker; a model's are counted over all workers"),
          Setting::flag("retire",
                        "each worker stops after its own share of epochs, a problem's steps or "
                        "max-samples; by default true for those steps"),
          Setting::text(
              "last-round",
              "what becomes of a round of windows that the budget cuts short; by default discard")
              .one_of({"discard", "apply"}),
          Setting::flag("whole-windows", "never cut a window to a worker's share of the samples"),
          Setting::real("max-time", "seconds on the run's clock").above(0).at_most(1e9),
          count("max-samples", "samples committed by all workers"),
          count("max-tokens", "tokens that the committed steps' losses counted"),
          count("max-rounds", "rounds; without a barrier, a round is as many windows as workers"),
          count("max-commits", "commits by all workers"),
          Setting::real("target",
                        "the value to reach in the model's usual metric, such as test accuracy (0 "
                        "to 1); for a problem, its gap")
              .at_least(0),
          Setting::text("target-set",
                        "where a model must reach it, and eval-target; by default test")
              .one_of({"test", "validation"})}};
}

SettingGroup clock_group() {
  return {.title = "Clock",
          .settings = {
              Setting::text("clock", "sim repeats bit for bit; real takes messages as they arrive")
                  .one_of({"sim", "real"})
                  .by_default("sim"),
              count("threads", "size of the compute pool; by default the available cores")
                  .as(Setting::Role::operational)
                  .at_most(1024)}};
}

SettingGroup output_group() {
  return {
      .title = "Evaluation and output",
      .settings = {
          count("eval-every",
                "samples between evaluations, 0 for the end only; by default as many as a tenth of "
                "the work allows",
                0),
          Setting::real("eval-seconds", "seconds on the run's clock between evaluations").above(0),
          Setting::real("eval-target",
                        "a value whose reaching the default evaluations search for, without "
                        "ending the run; by default target")
              .at_least(0),
          Setting::flag("eval-train", "also evaluate train_loss and grad_norm"),
          count("log-every", "keep every k-th row of commits, steps and trajectory").by_default(1),
          Setting::real("checkpoint-every", "seconds between checkpoints, 0 for Ctrl-C only")
              .as(Setting::Role::operational)
              .at_least(0)
              .by_default(120),
          Setting::flag("keep-checkpoint", "keep it at the end, to resume with a larger budget")
              .as(Setting::Role::operational),
          Setting::text("name", "what tables and legends call the run, beside its other seeds")
              .as(Setting::Role::operational),
          Setting::text("log", "also write curves, staleness and settings for that tool")
              .one_of({"none", "tensorboard", "wandb"})
              .as(Setting::Role::operational),
          Setting::flag("quiet", "no progress output").as(Setting::Role::operational)}};
}

/// What either accepts. Which of them applies is known only once the rule is.
Setting loosest(Setting a, const Setting& b) {
  using Kind = Setting::Kind;
  const auto is_number = [](Kind kind) { return kind == Kind::integer || kind == Kind::real; };
  if (a.kind != b.kind) a.kind = is_number(a.kind) && is_number(b.kind) ? Kind::real : Kind::text;
  a.low = std::min(a.low, b.low);
  a.high = std::max(a.high, b.high);
  a.low_excluded = a.low_excluded && b.low_excluded;
  a.high_excluded = a.high_excluded && b.high_excluded;
  if (a.choices.empty() || b.choices.empty()) {
    a.choices.clear();
  } else {
    a.choices.insert(a.choices.end(), b.choices.begin(), b.choices.end());
  }
  return a;
}

struct Tables {
  std::vector<SettingGroup> groups{
      method_group(),      population_group(), model_group(),  problem_group(), optimizer_group(),
      compression_group(), robustness_group(), budget_group(), clock_group(),   device_group(),
      cluster_group(),     node_group(),       output_group()};
  std::map<std::string, Setting, std::less<>> common;
  std::map<std::string, Setting, std::less<>> of_components;
  std::vector<std::string> names;

  Tables() {
    for (const SettingGroup& group : groups) {
      for (const Setting& setting : group.settings) common[setting.name] = setting;
    }
    for (const SettingGroup& group : component_groups()) {
      for (const Setting& setting : group.settings) {
        const auto [place, is_new] = of_components.try_emplace(setting.name, setting);
        if (!is_new) place->second = loosest(place->second, setting);
      }
    }
    constexpr std::string_view suffix = ".name";
    std::set<std::string> sorted;
    for (const auto& [name, setting] : of_components) sorted.insert(name);
    for (const auto& [name, setting] : common) {
      sorted.insert(name);
      if (name.ends_with(suffix)) sorted.insert(name.substr(0, name.size() - suffix.size()));
    }
    names.assign(sorted.begin(), sorted.end());
  }
};

/// Made anew when a plug-in has added rules. The old ones stay, since callers hold references.
const Tables& tables() {
  static std::mutex mutex;
  static std::map<std::size_t, Tables> by_revision;
  const std::scoped_lock lock(mutex);
  return by_revision[registered_rules().size() + compressors().size() + aggregators().size() +
                     attacks().size()];
}

}  // namespace

const std::vector<SettingGroup>& setting_groups() { return tables().groups; }

const Setting& declaration(std::string_view name) {
  const auto& common = tables().common;
  const auto found = common.find(name);
  if (found == common.end()) throw std::logic_error("no setting is called " + std::string(name));
  return found->second;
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
  for (const CompressorInfo& info : compressors()) {
    groups.push_back(
        {.title = "compression " + info.name, .settings = within("compression", info.settings)});
  }
  std::ranges::move(robustness_component_groups(), std::back_inserter(groups));
  std::erase_if(groups, [](const SettingGroup& group) { return group.settings.empty(); });
  return groups;
}

const Setting& any_declaration(std::string_view name) {
  const auto& components = tables().of_components;
  const auto found = components.find(name);
  return found != components.end() ? found->second : declaration(name);
}

Setting::Role role_of(std::string_view name) {
  const auto& common = tables().common;
  const auto found = common.find(name);
  return found != common.end() ? found->second.role : Setting::Role::deciding;
}

bool is_operational(std::string_view name) { return role_of(name) >= Setting::Role::operational; }

bool is_about_contact(std::string_view name) { return role_of(name) == Setting::Role::contact; }

std::vector<Setting> within(std::string_view table, std::vector<Setting> settings) {
  const std::string prefix = std::string(table) + '.';
  for (Setting& setting : settings) {
    setting.name.insert(0, prefix);
    if (!setting.replaced.empty()) setting.replaced.insert(0, prefix);
  }
  return settings;
}

std::string full_name(const std::string& name) {
  return tables().common.contains(name + ".name") ? name + ".name" : name;
}

const std::vector<std::string>& known_names() { return tables().names; }

}  // namespace parasol
