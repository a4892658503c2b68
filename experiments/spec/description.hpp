#pragma once

// A RunSpec that was made in code has passed no resolver. This checks it, and says it in settings,
// which is how a run file describes any run.

#include "data/runfile/schema.hpp"
#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// With the defaults of the rule's and the optimizer's settings. Throws InputError for a part that
/// is missing, or that the run would ignore.
RunSpec completed(RunSpec spec);

/// All that has a setting. Throws InputError for a value that the setting does not accept.
Settings settings_of(const RunSpec& spec);

/// Hashes that stand for the rest of the objective and the cluster.
Attributes input_hashes(const RunSpec& spec);

}  // namespace parasol
