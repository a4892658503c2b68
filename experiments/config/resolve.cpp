#include "experiments/config/resolve.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "experiments/config/cluster_settings.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/resolver.hpp"
#include "experiments/models/problems.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

void resolve_rule(Resolver& resolver) {
  const Settings& settings = resolver.settings();
  resolver.take_all({"rule.name", "window", "seed"});
  // A measured cluster brings its own count.
  if (resolver.is_given("workers") || !resolver.is_given("cluster.from")) resolver.take("workers");
  const RuleInfo& rule = registered_rules().at(settings.text("rule.name"));
  resolver.take_component("rule", rule.settings);
  if (!rule.takes_window && settings.integer("window") != 1) {
    throw InputError("rule {} commits after every step, so window {} has no effect: remove it",
                     rule.name, settings.integer("window"));
  }
}

void resolve_objective(Resolver& resolver) {
  Settings& settings = resolver.settings();
  if (!resolver.is_given("problem")) {
    resolver.refuse({"start", "start-spread", "noise"}, "without a problem");
    resolver.refuse({"steps"}, "on a model, whose budget is epochs or max-samples");
    resolve_model(resolver);
    return;
  }
  for (const Setting& setting : model_group().settings) {
    resolver.refuse({setting.name}, "on an analytic problem");
  }
  resolver.refuse({"eval-train"}, "on an analytic problem");
  resolver.refuse({"epochs"}, "on an analytic problem, whose budget is steps");
  resolver.take_all({"problem", "start-spread", "noise"});
  const TestFunction function = find_test_function(settings.text("problem"));
  settings.set("problem", function.name);
  resolver.take_or("start", function.start);
}

void resolve_optimizer(Resolver& resolver) {
  resolver.take_all({"optimizer.name", "clip-value", "clip-norm"});
  const OptimizerInfo& optimizer = local_optimizer(resolver.settings().text("optimizer.name"));
  resolver.take_component("optimizer", optimizer.settings);
  resolver.take_or("lr", optimizer.default_lr);
}

void resolve_schedule(Resolver& resolver) {
  resolver.take_all({"schedule.name", "schedule.warmup"});
  const std::string shape = resolver.settings().text("schedule.name");
  if (shape == "linear" || shape == "cosine") {
    resolver.take_all({"schedule.samples", "schedule.final"});
  } else if (shape != "constant") {
    if (!resolver.is_given("schedule.every")) {
      throw InputError("schedule {} needs its period: add --schedule.every SAMPLES", shape);
    }
    resolver.take_all({"schedule.every", "schedule.factor"});
  }
  resolver.refuse({"schedule.samples", "schedule.final", "schedule.every", "schedule.factor"},
                  "under schedule " + shape);
}

void resolve_budget(Resolver& resolver) {
  Settings& settings = resolver.settings();
  for (const char* name : budget_settings) resolver.take(name);
  if (std::ranges::none_of(budget_settings, [&](auto name) { return settings.has(name); })) {
    if (settings.has("problem")) {
      resolver.take_or("steps", 1000);
    } else {
      resolver.take_or("epochs", 1);
    }
  }
}

void resolve_output(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all(
      {"eval-every", "eval-seconds", "log-every", "checkpoint-every", "keep-checkpoint", "quiet"});
  if (settings.has("eval-seconds") && !settings.has("eval-every"))
    resolver.take_or("eval-every", 0);
}

}  // namespace

Settings resolve(Given given) {
  Resolver resolver(std::move(given));
  resolve_rule(resolver);
  resolve_objective(resolver);
  resolve_optimizer(resolver);
  resolve_schedule(resolver);
  resolve_budget(resolver);
  resolve_nodes(resolver);
  resolver.take_or("threads", available_cores());
  resolve_cluster(resolver);
  resolve_output(resolver);
  return resolver.finish();
}

std::string task_of(const Settings& settings) {
  return settings.text(settings.has("problem") ? "problem" : "model.name");
}

}  // namespace parasol
