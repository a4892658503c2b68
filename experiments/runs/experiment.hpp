#pragma once

#include <string>
#include <vector>

#include "data/runfile/schema.hpp"
#include "experiments/runs/inputs.hpp"
#include "experiments/spec/budget.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// A planned run, with its data loaded, and what its run file says of it.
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

/// The same for a spec that was made in code. `operational` has the threads and the like.
Experiment build_experiment(const RunSpec& given, const Settings& operational, Timing timing);

}  // namespace parasol
