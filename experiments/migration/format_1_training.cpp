#include "experiments/migration/format_1.hpp"

namespace parasol::format_1 {

void migrate_training(RawConfig& config) {
  // A config holds resolved values, so the defaults that had a setting need nothing here.
  const auto is = [&](const char* name, std::string_view value) {
    return config.contains(name) && config.at(name) == value;
  };
  const auto rule_is = [&](std::string_view rule) { return is("rule.name", rule); };
  if (config.contains("epochs") || config.contains("steps")) config["retire"] = "true";
  if (config.contains("max-samples")) config["whole-windows"] = "true";
  if (!is("schedule.name", "constant") || !is("schedule.warmup", "0"))
    config["schedule.pace"] = "equal";
  if (rule_is("fedbuff") || rule_is("delayed-nesterov")) config["optimizer.reset"] = "false";
  if (rule_is("delayed-nesterov")) config["rule.grace"] = "0";
  if (rule_is("softsync") || rule_is("delay-adaptive")) config["rule.damp"] = "gradient";
  if (rule_is("sync") || rule_is("allreduce")) config["rule.weigh"] = "rows";
  if (rule_is("averaging") || rule_is("easgd") || rule_is("diloco") || rule_is("slowmo") ||
      config.contains("plugin")) {
    config["last-round"] = "apply";
  }
  if (!is("clock", "real") && !config.contains("problem") && !config.contains("cluster.from"))
    config["cluster.small-parts"] = "proportional";
  if (is("cluster.name", "hermans2017") && !is("cluster.server-time", "0"))
    config["cluster.server-queue"] = "in-turn";
  if (rule_is("gossip")) config["rule.overlap"] = "false";
}

}  // namespace parasol::format_1
