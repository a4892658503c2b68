#pragma once

#include "experiments/cli/commands.hpp"
#include "experiments/runs/launcher.hpp"

namespace parasol {

int join_command(const Words& words);
int certs_command(const Words& words);

/// What a launcher's ranks other than 0 do. `given` has the launcher's settings.
int join_as_rank(const Launched& launched, const RawConfig& given, const Rendezvous& rendezvous);

}  // namespace parasol
