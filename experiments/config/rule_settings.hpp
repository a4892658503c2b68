#pragma once

// The settings of the rule, and of what depends on it: the optimizer and compression.

#include <map>
#include <string>

#include "experiments/config/resolver.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/registry.hpp"

namespace parasol {

/// A built-in one, or one without settings or `make` that stands for a task's.
const OptimizerInfo& optimizer_called(const std::string& name);

bool takes_server_optimizer(const RuleInfo& rule);
bool takes_reset(const RuleInfo& rule);

/// The rule of resolved settings, in its gradient form if they ask for that.
RuleInfo rule_of(const Settings& settings);

SettingGroup compression_group();

/// Also takes `plugin`, `workers`, `window` and `seed`.
void resolve_rule(Resolver& resolver);

/// Loads a rule or a compressor in Python, and leaves its short name and its origin in `given`.
void load_python_parts(RawConfig& given);

}  // namespace parasol
