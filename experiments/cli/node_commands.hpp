#pragma once

#include "experiments/runs/launcher.hpp"

namespace parasol {

/// What a launcher's ranks other than 0 do. `given` has the launcher's settings.
int join_as_rank(const Launched& launched, const RawConfig& given, const Rendezvous& rendezvous);

}  // namespace parasol
