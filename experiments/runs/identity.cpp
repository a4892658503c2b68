#include "experiments/runs/identity.hpp"

#include "experiments/config/declarations.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/runs/provenance.hpp"

namespace parasol {

Settings deciding_settings(const Experiment& experiment) {
  Settings deciding;
  for (const auto& [name, value] : experiment.settings.values()) {
    // A file counts by its contents, wherever it lies. A plug-in counts in the hash of the rule or
    // model that it gives, so that rebuilding one leaves the baselines' runs finished.
    if (!names_file(name, value) && !is_operational(name)) deciding.set(name, value);
  }
  // GPUs give other bits than the CPU, but which of them it was does not count.
  // A sweep names GPUs that are absent in its settings alone, to find its finished runs.
  const DeviceMap& devices = experiment.training.devices;
  if (devices.uses_gpus() || deciding.text_or("devices", "cpu") != "cpu") {
    deciding.set("devices", "cuda");
    if (deciding.text_or("server-device", "") != "cpu") deciding.erase("server-device");
  } else {
    deciding.erase("server-device");
    deciding.erase("deterministic");
  }
  if (experiment.settings.text_or("compression.name", "") == "none")
    deciding.erase("compression.name");
  if (!experiment.training.robustness.aggregator) deciding.erase("aggregator.name");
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
