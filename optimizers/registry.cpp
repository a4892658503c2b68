#include "optimizers/registry.hpp"

#include <stdexcept>

#include <c10/util/ScopeExit.h>

namespace parasol {
namespace {

std::map<std::string, RuleInfo>& registry() {
  static std::map<std::string, RuleInfo> rules;
  return rules;
}

std::vector<RuleInfo>* intercepted = nullptr;

}  // namespace

const std::map<std::string, RuleInfo>& registered_rules() { return registry(); }

std::vector<std::string> rule_names() {
  std::vector<std::string> names;
  for (const auto& [name, info] : registry()) names.push_back(name);
  return names;
}

void add_rule(RuleInfo info) {
  if (intercepted != nullptr) {
    intercepted->push_back(std::move(info));
    return;
  }
  const std::string name = info.name;
  if (!registry().try_emplace(name, std::move(info)).second) {
    throw std::logic_error("two rules are called " + name);
  }
}

std::vector<RuleInfo> intercept_rules(const std::function<void()>& load) {
  std::vector<RuleInfo> rules;
  intercepted = &rules;
  const auto stop = c10::make_scope_exit([] { intercepted = nullptr; });
  load();
  return rules;
}

}  // namespace parasol
