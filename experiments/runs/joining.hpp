#pragma once

#include "actors/distributed/member.hpp"
#include "experiments/config/declarations.hpp"

namespace parasol {

/// Joins a head, builds the run that it describes, and trains until that ends. `own` holds the
/// node's own paths for the data, the model and plug-ins. Throws InputError if the node cannot take
/// part.
StopReason join_run(Contact contact, const RawConfig& own);

}  // namespace parasol
