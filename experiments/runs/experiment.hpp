#pragma once

#include <string>
#include <vector>

#include "actors/cluster/cluster.hpp"
#include "actors/logging/rows.hpp"
#include "actors/training.hpp"
#include "data/runfile/schema.hpp"
#include "experiments/runs/budget.hpp"
#include "experiments/runs/inputs.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Settings turned into the objects that the actors need, with the data loaded.
struct Experiment {
  /// With every default filled in.
  Settings settings;
  Training training;
  Cluster cluster;
  /// Of the data, the model, the rule's code and measured step times. With the settings, they
  /// decide the result.
  Attributes hashes;
  /// The files that were read, by the setting that names them: what a node may have to be sent.
  std::map<std::string, std::vector<std::filesystem::path>> files;
  /// For the user, before training.
  std::vector<std::string> warnings;
};

/// In a replay the log decides what happens when, and where the run ends: it needs neither measured
/// step times nor the target.
enum class Timing : std::uint8_t { own, logged };

/// `settings` come from resolve(). Writes nothing, and throws InputError.
Experiment build_experiment(Settings settings, Inputs& inputs, Timing timing = Timing::own);

}  // namespace parasol
