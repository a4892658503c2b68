#include "optimizers/registry.hpp"

#include <stdexcept>

namespace parasol {
namespace {

std::map<std::string, RuleInfo>& registry() {
  static std::map<std::string, RuleInfo> rules;
  return rules;
}

}  // namespace

const std::map<std::string, RuleInfo>& registered_rules() { return registry(); }

std::vector<std::string> rule_names() {
  std::vector<std::string> names;
  for (const auto& [name, info] : registry()) names.push_back(name);
  return names;
}

void add_rule(RuleInfo info) {
  const std::string name = info.name;
  if (!registry().try_emplace(name, std::move(info)).second) {
    throw std::logic_error("two rules are called " + name);
  }
}

}  // namespace parasol
