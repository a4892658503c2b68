#include "experiments/runs/identity.hpp"

#include "experiments/config/declarations.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/runs/provenance.hpp"

namespace parasol {
bool is_operational(std::string_view name) {
  return name == "threads" || name == "quiet" || name == "checkpoint-every" ||
         name == "keep-checkpoint" || is_about_contact(name);
}

Settings deciding_settings(const Experiment& experiment) {
  Settings deciding;
  for (const auto& [name, value] : experiment.settings.values()) {
    // A file counts by its contents, wherever it lies. A plug-in counts in the hash of the rule or
    // model that it gives, so that rebuilding one leaves the baselines' runs finished.
    const bool is_path =
        names_model_input(name, value) || name == "cluster.from" || name == "plugin";
    if (!is_path && !is_operational(name)) deciding.set(name, value);
  }
  // Cards give other bits than the processor, but which of them it was does not count.
  if (experiment.training.devices.uses_cards()) {
    deciding.set("devices", "cuda");
    if (experiment.training.devices.server_card) deciding.erase("server-device");
  } else {
    deciding.erase("server-device");
    deciding.erase("deterministic");
  }
  if (experiment.settings.text_or("compression.name", "") == "none")
    deciding.erase("compression.name");
  // Under the real clock they decide the staleness, and how much fits into the time.
  if (experiment.settings.text("clock") == "real")
    deciding.set("threads", experiment.settings.integer("threads"));
  for (const auto& [name, hash] : experiment.hashes)
    deciding.set(name, std::get<std::string>(hash));
  return deciding;
}

std::string identity_of(const Experiment& experiment) {
  return hash_text(to_toml(deciding_settings(experiment)));
}

}  // namespace parasol
