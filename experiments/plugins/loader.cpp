#include "experiments/plugins/loader.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

#include "experiments/models/builtin/built_in.hpp"
#include "experiments/models/problems/problems.hpp"
#include "experiments/plugins/library.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

template <class Item>
using Catalogue = std::map<std::string, FromPlugin<Item>, std::less<>>;

struct Loaded {
  std::string chosen;
  std::map<std::string, std::string> hash_by_path;
  std::set<std::string> hashes;
  Catalogue<TestFunction> problems;
  Catalogue<ModelInfo> models;
  /// Of the library that is being opened.
  std::vector<TestFunction> new_problems;
  std::vector<ModelInfo> new_models;
};

Loaded& loaded() {
  static Loaded all;
  return all;
}

void check_name(const std::string& path, std::string_view kind, const std::string& name,
                bool taken) {
  if (!is_plain_name(name)) {
    throw InputError("{} has a {} called '{}': use lower-case letters, digits and hyphens", path,
                     kind, name);
  }
  if (taken) throw InputError("{} has a {} called {}, which is taken: rename it", path, kind, name);
}

void add_rules(std::vector<RuleInfo> rules, const std::string& path) {
  for (RuleInfo& rule : rules) {
    check_name(path, "rule", rule.name, registered_rules().contains(unaliased(rule.name)));
    std::set<std::string> names{"name", "workers"};
    for (const Setting& setting : rule.settings) {
      check_name(path, "setting", setting.name, !names.insert(setting.name).second);
    }
    rule.file = path;
    add_rule(std::move(rule));
  }
}

void load(const std::string& path) {
  Loaded& all = loaded();
  if (all.hash_by_path.contains(path)) return;
  const Library library(path);
  if (!all.hashes.contains(library.hash())) {
    // Those of a refused library must not pass for the next one's.
    const auto forget = c10::make_scope_exit([&] {
      all.new_problems.clear();
      all.new_models.clear();
    });
    auto rules = RuleRegistry::of_process().intercept([&] { library.open(); });
    if (rules.empty() && all.new_problems.empty() && all.new_models.empty()) {
      throw InputError("the plug-in {} registers nothing: add a RegisterRule to it", path);
    }
    add_rules(std::move(rules), path);
    for (const TestFunction& problem : all.new_problems) {
      check_name(path, "problem", problem.name,
                 is_built_in_problem(problem.name) || all.problems.contains(problem.name));
      all.problems[problem.name] = {.item = problem, .plugin_hash = library.hash()};
    }
    for (const ModelInfo& model : all.new_models) {
      check_name(path, "model", model.name,
                 is_built_in(model.name) || all.models.contains(model.name));
      all.models[model.name] = {.item = model, .plugin_hash = library.hash()};
    }
    all.hashes.insert(library.hash());
  }
  all.hash_by_path[path] = library.hash();
}

template <class Item>
const FromPlugin<Item>* find_in(const Catalogue<Item>& catalogue, std::string_view name) {
  const auto found = catalogue.find(lowercase(trimmed(name)));
  return found != catalogue.end() ? &found->second : nullptr;
}

}  // namespace

RegisterProblem::RegisterProblem(TestFunction function) {
  loaded().new_problems.push_back(std::move(function));
}

RegisterModel::RegisterModel(ModelInfo model) { loaded().new_models.push_back(std::move(model)); }

bool is_plain_name(std::string_view name) {
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  return !name.empty() && is_letter(name.front()) && std::ranges::all_of(name, [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '-';
  });
}

std::string load_plugins(std::string_view list) {
  if (!loaded().chosen.empty()) return loaded().chosen;
  std::vector<std::string> paths;
  for (const std::string& given : split(list, ',')) {
    if (given.empty()) continue;
    const std::string path = fs::absolute(given).lexically_normal().string();
    if (path.find(',') != std::string::npos) {
      throw InputError("commas separate plug-ins, so {} cannot be one: move it", path);
    }
    load(path);
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
  if (paths.empty()) throw InputError("plugin cannot be '{}': give the path of a .so file", list);
  return fmt::format("{}", fmt::join(paths, ","));
}

std::string choose_plugins(std::string_view list) { return loaded().chosen = load_plugins(list); }

std::optional<std::string> plugin_hash(const std::string& path) {
  const auto found = loaded().hash_by_path.find(path);
  return found != loaded().hash_by_path.end() ? std::optional(found->second) : std::nullopt;
}

TestFunction find_test_function(std::string_view name) {
  const auto* found = plugin_problem(name);
  return found != nullptr ? found->item : built_in_problem(name);
}

const FromPlugin<TestFunction>* plugin_problem(std::string_view name) {
  return find_in(loaded().problems, name);
}

const FromPlugin<ModelInfo>* plugin_model(std::string_view name) {
  return find_in(loaded().models, name.substr(0, name.find(':')));
}

}  // namespace parasol
