#include "experiments/config/resolve.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "experiments/config/cluster_settings.hpp"
#include "experiments/config/device_settings.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/population_settings.hpp"
#include "experiments/config/resolver.hpp"
#include "experiments/config/robustness_settings.hpp"
#include "experiments/config/rule_settings.hpp"
#include "experiments/config/task_settings.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// A plug-in's model takes the place of both the built-in models and their data. Returns whether
/// the model is one.
bool resolve_plugin_model(Resolver& resolver) {
  const auto given = resolver.peek("model.name");
  if (!given || plugin_model(to_text(*given)) == nullptr) return false;
  if (std::error_code ignored; std::filesystem::is_regular_file(to_text(*given), ignored)) {
    throw InputError(
        "model {0} is both a plug-in's and a file: write ./{0} for the file, or rename one",
        to_text(*given));
  }
  Settings& settings = resolver.settings();
  resolver.take_all({"model.name", "data.partition", "batch-size", "accumulate"});
  settings.set("model.name", lowercase(trimmed(settings.text("model.name"))));
  resolver.take_or("data.name", no_data);
  const std::string& partition = settings.text("data.partition");
  if (partition == "iid" || partition == "contiguous") {
    resolver.take_all({"data.shares", "data.size-exponent"});
  } else if (partition != "none") {
    throw InputError("a plug-in's model keeps its labels to itself: choose data.partition iid");
  }
  resolver.refuse({"data.shares"}, "under data.partition none");
  for (const Setting& setting : model_group().settings) {
    resolver.refuse({setting.name, "eval-train"}, "on a plug-in's model");
  }
  return true;
}

void resolve_objective(Resolver& resolver) {
  Settings& settings = resolver.settings();
  if (resolver.is_given("task")) resolve_task(resolver);
  if (!resolver.is_given("problem")) {
    resolver.refuse(
        {"start", "start-spread", "noise", "noise-tail", "rows-per-step", "heterogeneity", "l2"},
        "without a problem");
    if (!settings.has("task") && !resolve_plugin_model(resolver)) resolve_model(resolver);
    return;
  }
  const bool has_data =
      resolver.peek("problem") == Value("logistic") && resolver.is_given("data.name");
  if (has_data) {
    resolver.take_all({"data.name", "data.labels", "data.features", "data.ignore",
                       "data.categories", "data.header", "data.sheet", "data.encoding",
                       "data.decimal", "data.standardize", "l2"});
  }
  resolver.refuse({"l2"}, "except on problem logistic with data");
  for (const Setting& setting : model_group().settings) {
    resolver.refuse({setting.name}, "on an analytic problem");
  }
  resolver.refuse({"eval-train"}, "on an analytic problem");
  resolver.refuse({"epochs"}, "on an analytic problem, whose budget is steps");
  if (settings.has("clients"))
    resolver.refuse({"start-spread"}, "on clients, who start from the centre");
  resolver.take_all({"problem", "start-spread", "noise", "heterogeneity"});
  const TestFunction function = has_data
                                    ? TestFunction{.name = "logistic", .start = {0}, .value = {}}
                                    : find_test_function(settings.text("problem"));
  settings.set("problem", function.name);
  resolver.take_or("start", function.start);
  if (settings.real("noise") > 0) resolver.take("noise-tail");
  resolver.refuse({"noise-tail"}, "while noise is 0");
  if (function.sampled || has_data) resolver.take("rows-per-step");
  resolver.refuse({"rows-per-step"}, fmt::format("on {}, which has no rows", function.name));
}

void resolve_schedule(Resolver& resolver) {
  resolver.take_all({"schedule.name", "schedule.warmup", "schedule.warmup-steps"});
  const bool in_samples = resolver.settings().integer("schedule.warmup") > 0;
  const bool in_steps = resolver.settings().has("schedule.warmup-steps");
  if (in_samples && in_steps)
    throw InputError("the warm-up is given twice: remove schedule.warmup or schedule.warmup-steps");
  const std::string shape = resolver.settings().text("schedule.name");
  if (shape == "linear" || shape == "cosine") {
    resolver.take_all({"schedule.samples", "schedule.final"});
  } else if (shape == "step" || shape == "exponential") {
    if (!resolver.is_given("schedule.every")) {
      throw InputError("schedule {} needs its period: add --schedule.every SAMPLES", shape);
    }
    resolver.take_all({"schedule.every", "schedule.factor"});
  }
  resolver.refuse({"schedule.samples", "schedule.final", "schedule.every", "schedule.factor"},
                  "under schedule " + shape);
  if (shape != "constant" || in_samples || in_steps) resolver.take("schedule.pace");
  resolver.refuse({"schedule.pace"}, "at a constant rate");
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
  const bool own_steps = settings.has("steps") && settings.has("problem");
  // A worker that was away would take its last steps alone, and end at its own optimum.
  const bool would_end_alone =
      settings.real_or("heterogeneity", 0) > 0 &&
      (resolver.is_given("cluster.crash") || resolver.is_given("cluster.join"));
  if (settings.has("epochs") || own_steps || settings.has("max-samples"))
    resolver.take_or("retire", own_steps && !settings.has("clients") && !would_end_alone);
  resolver.take("last-round");
  if (settings.has("retire") || settings.has("steps") || settings.has("max-tokens"))
    resolver.take("whole-windows");
  resolver.refuse({"whole-windows"}, "without epochs, steps, max-samples or max-tokens");
  resolver.refuse({"retire"}, "without epochs, a problem's steps or max-samples");
}

void resolve_output(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all({"eval-every", "eval-seconds", "log-every", "checkpoint-every",
                     "keep-checkpoint", "name", "log", "quiet"});
  if (settings.has("eval-seconds") && !settings.has("eval-every"))
    resolver.take_or("eval-every", 0);
  if (!settings.has("eval-every")) resolver.take("eval-target");
  resolver.refuse({"eval-target"}, "beside eval-every or eval-seconds");
  if ((settings.has("target") || settings.has("eval-target")) && !settings.has("problem"))
    resolver.take_or("target-set", "test");
  resolver.refuse({"target-set"}, "without a model and a target");
}

}  // namespace

Settings resolve(RawConfig given) {
  if (given.contains("plugin")) given["plugin"] = load_plugins(given["plugin"]);
  load_python_parts(given);
  add_settings_of_task(given);
  Resolver resolver(std::move(given));
  resolve_rule(resolver);
  resolve_robustness(resolver);
  resolve_objective(resolver);
  resolve_devices(resolver);
  resolve_schedule(resolver);
  resolve_budget(resolver);
  resolve_nodes(resolver);
  resolver.take_or("threads", available_cores());
  resolve_cluster(resolver);
  resolve_population(resolver);
  resolve_output(resolver);
  return resolver.finish();
}

std::string task_of(const Settings& settings) {
  if (settings.has("task")) return settings.text("task");
  return settings.text(settings.has("problem") ? "problem" : "model.name");
}

}  // namespace parasol
