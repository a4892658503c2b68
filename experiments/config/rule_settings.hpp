#pragma once

// The settings of the rule, and of what depends on it: the optimizer and compression.

#include <map>
#include <string>

#include "experiments/config/resolver.hpp"
#include "optimizers/registry.hpp"

namespace parasol {

/// Familiar names, with the rule that each stands for.
const std::map<std::string, std::string, std::less<>>& rule_aliases();

/// The rule's own name for an alias; any other name as it is.
std::string unaliased(const std::string& name);

bool takes_server_optimizer(const RuleInfo& rule);
bool takes_reset(const RuleInfo& rule);

/// The rule of resolved settings, in its gradient form if they ask for that.
RuleInfo rule_of(const Settings& settings);

SettingGroup compression_group();

/// Also takes `plugin`, `workers`, `window` and `seed`.
void resolve_rule(Resolver& resolver);

}  // namespace parasol
