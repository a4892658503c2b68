#include "optimizers/registry.hpp"

#include <stdexcept>

#include <c10/util/ScopeExit.h>

namespace parasol {

RuleRegistry& RuleRegistry::of_process() {
  static RuleRegistry registry;
  return registry;
}

void RuleRegistry::add(RuleInfo info) {
  if (intercepted_ != nullptr) return intercepted_->push_back(std::move(info));
  const std::string name = info.name;
  if (!rules_.try_emplace(name, std::move(info)).second) {
    throw std::logic_error("two rules are called " + name);
  }
}

std::vector<RuleInfo> RuleRegistry::intercept(const std::function<void()>& load) {
  std::vector<RuleInfo> rules;
  intercepted_ = &rules;
  const auto stop = c10::make_scope_exit([this] { intercepted_ = nullptr; });
  load();
  return rules;
}

const std::map<std::string, RuleInfo>& registered_rules() {
  return RuleRegistry::of_process().rules();
}

std::vector<std::string> rule_names() {
  std::vector<std::string> names;
  for (const auto& [name, info] : registered_rules()) names.push_back(name);
  return names;
}

void add_rule(RuleInfo info) { RuleRegistry::of_process().add(std::move(info)); }

const std::map<std::string, std::string, std::less<>>& rule_aliases() {
  static const std::map<std::string, std::string, std::less<>> aliases{{"asgd", "downpour"},
                                                                       {"local-sgd", "averaging"}};
  return aliases;
}

std::string unaliased(const std::string& name) {
  const auto found = rule_aliases().find(name);
  return found != rule_aliases().end() ? found->second : name;
}

}  // namespace parasol
