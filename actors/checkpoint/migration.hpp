#pragma once

#include <nlohmann/json_fwd.hpp>

namespace parasol {

/// Brings a checkpoint of version 0.1.0 into today's form. Any other stays as it is.
void migrate_checkpoint(nlohmann::json& checkpoint);

}  // namespace parasol
