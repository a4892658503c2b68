#include "experiments/config/rule_settings.hpp"

#include "experiments/plugins/external_task.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/local/catalogue.hpp"
#include "optimizers/local/local_optimizer.hpp"

namespace parasol {
namespace {

/// Every rule accepts sgd, also one that then steps in another way.
bool asks_for_optimizer_other_than(const Resolver& resolver, const std::string& name) {
  const auto given = resolver.peek("optimizer.name");
  return given && given != Value("sgd") && given != Value(name);
}

void resolve_own_formulas(Resolver& resolver, const RuleInfo& rule) {
  const std::string when = fmt::format("on rule {}, which has its own form of SGD", rule.name);
  if (resolver.peek("optimizer.name") == Value(tasks_own))
    throw InputError("the task's optimizer has no effect {}: give a task without one", when);
  if (asks_for_optimizer_other_than(resolver, "sgd")) resolver.refuse({"optimizer.name"}, when);
  resolver.take_or("optimizer.name", "sgd");
  resolver.refuse({"clip-value", "clip-norm"}, when);
  resolver.take_setting(within("optimizer", {weight_decay_setting(0)}).front());
  for (const std::string& name : known_names()) {
    if (name.starts_with("optimizer.")) resolver.refuse({name}, when);
  }
}

void resolve_optimizer(Resolver& resolver, const RuleInfo& rule) {
  Settings& settings = resolver.settings();
  if (rule.optimizer_use == OptimizerUse::none) {
    resolve_own_formulas(resolver, rule);
  } else if (settings.has("server-optimizer")) {
    const std::string name = settings.text("server-optimizer");
    if (asks_for_optimizer_other_than(resolver, name)) {
      resolver.refuse({"optimizer.name"},
                      "beside server-optimizer, as workers only send gradients");
    }
    resolver.take("optimizer.name");
    settings.set("optimizer.name", name);
  } else if (!rule.defaults.optimizer.empty()) {
    resolver.take_or("optimizer.name", rule.defaults.optimizer);
  } else {
    resolver.take("optimizer.name");
  }
  if (takes_reset(rule)) resolver.take_or("optimizer.reset", rule.defaults.reset);
  resolver.refuse({"optimizer.reset"},
                  fmt::format("on rule {}, which has no windows of optimizer steps", rule.name));
  const OptimizerInfo& optimizer = optimizer_called(settings.text("optimizer.name"));
  resolver.take_all({"clip-value", "clip-norm"});
  if (rule.optimizer_use != OptimizerUse::none)
    resolver.take_component("optimizer", optimizer.settings);
  const bool own_lr = rule.defaults.lr > 0 && optimizer.name == rule.defaults.optimizer &&
                      !resolver.is_given("problem");
  resolver.take_or("lr", own_lr ? rule.defaults.lr : optimizer.default_lr);
}

void resolve_compression(Resolver& resolver) {
  Settings& settings = resolver.settings();
  const bool named = resolver.is_given("compression.name");
  resolver.take("compression.name");
  const CompressorInfo& chosen = compressor(settings.text("compression.name"));
  resolver.take_component("compression", chosen.settings);
  if (!named) settings.erase("compression.name");
}

}  // namespace

const OptimizerInfo& optimizer_called(const std::string& name) {
  static const OptimizerInfo own{
      .name = tasks_own, .default_lr = task_lr, .settings = {}, .make = {}};
  return name == tasks_own ? own : local_optimizer(name);
}

bool takes_server_optimizer(const RuleInfo& rule) {
  return rule.optimizer_use == OptimizerUse::on_server || rule.make_gradient_form;
}

bool takes_reset(const RuleInfo& rule) {
  return rule.optimizer_use == OptimizerUse::on_worker && !rule.make_peer;
}

RuleInfo rule_of(const Settings& settings) {
  RuleInfo rule = registered_rules().at(settings.text("rule.name"));
  if (settings.has("server-optimizer") && rule.make_gradient_form) {
    rule.make = rule.make_gradient_form;
    rule.takes_window = false;
    rule.optimizer_use = OptimizerUse::on_server;
  }
  return rule;
}

SettingGroup compression_group() {
  std::vector<std::string> names;
  for (const CompressorInfo& info : compressors()) names.push_back(info.name);
  return {.title = "Compression",
          .settings = {Setting::text("compression.name", "shrinks every commit on its way")
                           .one_of(names)
                           .by_default("none")}};
}

void resolve_rule(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all({"plugin", "rule.name", "seed"});
  settings.set("rule.name", unaliased(settings.text("rule.name")));
  // A measured cluster brings its own count.
  if (resolver.is_given("workers") || !resolver.is_given("cluster.from")) resolver.take("workers");
  if (const RuleInfo plain = rule_of(settings); !takes_server_optimizer(plain)) {
    resolver.refuse({"server-optimizer"},
                    fmt::format("on rule {}, whose server takes no optimizer step", plain.name));
  }
  resolver.take("server-optimizer");

  const RuleInfo rule = rule_of(settings);
  resolver.take_component("rule", rule.settings);
  // A rule's own default must fit the data and the budget, which are not known yet.
  if (resolver.is_given("window") || !rule.takes_window || rule.defaults.window == 1)
    resolver.take("window");
  if (!rule.takes_window && settings.integer("window") != 1) {
    throw InputError("rule {} commits after every step{}, so window {} has no effect: remove it",
                     rule.name, rule.make_gradient_form ? " under a server-optimizer" : "",
                     settings.integer("window"));
  }
  resolve_optimizer(resolver, rule);
  resolve_compression(resolver);
}

}  // namespace parasol
