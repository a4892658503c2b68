#pragma once

#include <string>

#include "data/datasets/hashing.hpp"
#include "data/runfile/schema.hpp"

namespace parasol {

/// Versions, git commit, build and hardware, as root attributes of a run file.
Attributes provenance();

/// Sixteen random hexadecimal digits.
std::string new_run_id();

}  // namespace parasol
