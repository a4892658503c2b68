#include "experiments/config/rule_settings.hpp"

#include <ranges>

#include <fmt/ranges.h>

#include "data/readers/text_file.hpp"
#include "experiments/plugins/external_task.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/graphs/edges.hpp"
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
  // Its default depends on whether there are clients, which the data may yet tell.
  if (takes_reset(rule) && resolver.is_given("optimizer.reset")) resolver.take("optimizer.reset");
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

void resolve_server_optimizer(Resolver& resolver) {
  Settings& settings = resolver.settings();
  const RuleInfo& rule = registered_rules().at(settings.text("rule.name"));
  if (!takes_server_optimizer(rule)) {
    resolver.refuse({"server-optimizer"},
                    fmt::format("on rule {}, whose server takes no optimizer step", rule.name));
  }
  resolver.take("server-optimizer");
  if (!settings.has("server-optimizer")) return;
  const std::string name = settings.text("server-optimizer");
  const auto& forms = rule.by_server_optimizer;
  if (forms.contains(name)) {
    settings.set("rule.name", forms.at(name));
    settings.erase("server-optimizer");
  } else if (const auto& usual = declaration("optimizer.name").choices;
             !forms.empty() || std::ranges::count(usual, name) == 0) {
    const auto own = std::views::keys(forms);
    throw InputError("rule {} has no server-optimizer {}: choose {}", rule.name, name,
                     fmt::join(forms.empty() ? usual : std::vector(own.begin(), own.end()), ", "));
  }
}

void resolve_window(Resolver& resolver, const RuleInfo& rule) {
  const Settings& settings = resolver.settings();
  resolver.take("local-epochs");
  // The default must fit the data and the budget, which are not known yet.
  if (resolver.is_given("window") || !rule.takes_window) resolver.take("window");
  if (!rule.takes_window && settings.integer("window") != 1) {
    throw InputError("rule {} commits after every step{}, so window {} has no effect: remove it",
                     rule.name, rule.make_gradient_form ? " under a server-optimizer" : "",
                     settings.integer("window"));
  }
}

/// The settings hold a file's edges themselves, so that a run needs the file no more.
void resolve_edges(Settings& settings, const RuleInfo& rule) {
  const auto is_edges = [](const Setting& own) {
    return own.name == "edges" && own.replaced == "graph";
  };
  if (!settings.has("rule.edges") || std::ranges::none_of(rule.settings, is_edges)) return;
  const std::string given = settings.text("rule.edges");
  std::error_code ignored;
  const bool has_letters = given.find_first_of("abcdfghijklmnopqrstuvwxyz/") != std::string::npos;
  if (!has_letters && !std::filesystem::is_regular_file(given, ignored)) return;
  constexpr std::size_t most_bytes = 1 << 24;
  settings.set("rule.edges", edges_of_file(read_text_file(given, most_bytes), given));
}

void resolve_compression(Resolver& resolver, const RuleInfo& rule) {
  Settings& settings = resolver.settings();
  const std::string& usual = rule.defaults.compression;
  const bool named = resolver.is_given("compression.name") || !usual.empty();
  resolver.take_or("compression.name", usual.empty() ? "none" : usual);
  const CompressorInfo& chosen = compressor(settings.text("compression.name"));
  const bool asks_feedback = resolver.is_given("compression.feedback");
  resolver.take_component("compression", chosen.settings);
  if (!named) settings.erase("compression.name");
  if (!chosen.make) return;
  if (rule.compression_use == CompressionUse::tracked) {
    if (asks_feedback && settings.flag("compression.feedback"))
      throw InputError("rule {} corrects errors itself: remove compression.feedback", rule.name);
    settings.set("compression.feedback", false);
  }
  if (settings.has("compression.decay") && !settings.flag("compression.feedback"))
    throw InputError("compression.decay has no effect without compression.feedback: remove it");
}

}  // namespace

const OptimizerInfo& optimizer_called(const std::string& name) {
  static const OptimizerInfo own{
      .name = tasks_own, .default_lr = task_lr, .settings = {}, .make = {}};
  return name == tasks_own ? own : local_optimizer(name);
}

bool takes_server_optimizer(const RuleInfo& rule) {
  return rule.optimizer_use == OptimizerUse::on_server || rule.make_gradient_form ||
         !rule.by_server_optimizer.empty();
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
          .settings = {
              Setting::text("compression.name", "shrinks every commit on its way; or FILE.py:NAME")
                  .one_of(names)
                  .by_default("none"),
              Setting::text("compression-file",
                            "where a compressor in Python came from; a run fills it in")
                  .as(Setting::Role::file)}};
}

void load_python_parts(RawConfig& given) {
  for (const PartSetting& kind : part_settings) {
    const auto origin = given.extract(kind.file);
    if (!given.contains(kind.name)) continue;
    std::string& name = given[kind.name];
    if (origin && !names_python_object(name)) load_part_as(kind, origin.mapped(), name);
    name = part_name(kind, name);
    if (const PythonPart* part = python_part(kind, name)) given[kind.file] = part->origin;
  }
}

void resolve_rule(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all({"plugin", "rule.name", "rule-file", "compression-file", "seed", "clients"});
  settings.set("rule.name", unaliased(settings.text("rule.name")));
  // A measured cluster brings its own count.
  if (resolver.is_given("workers") || !resolver.is_given("cluster.from")) resolver.take("workers");
  resolve_server_optimizer(resolver);

  const RuleInfo rule = rule_of(settings);
  resolver.take_component("rule", rule.settings);
  resolve_edges(settings, rule);
  resolve_window(resolver, rule);
  resolve_optimizer(resolver, rule);
  resolve_compression(resolver, rule);
}

}  // namespace parasol
