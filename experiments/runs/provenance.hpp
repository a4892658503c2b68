#pragma once

#include <string>

#include "data/runfile/schema.hpp"

namespace parasol {

/// Versions, git commit, build and hardware, as root attributes of a run file.
Attributes provenance();

/// Sixteen hexadecimal digits.
std::string hash_text(const std::string& text);

/// Of the code of the rule that `file` registers. For a file outside optimizers/rules/, of the
/// whole program.
std::string rule_hash(const std::string& file);

/// Sixteen random hexadecimal digits.
std::string new_run_id();

}  // namespace parasol
