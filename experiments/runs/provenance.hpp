#pragma once

#include <string>

#include "data/runfile/schema.hpp"

namespace parasol {

/// Versions, git commit, build and hardware, as root attributes of a run file.
Attributes provenance();

/// Sixteen hexadecimal digits.
std::string hash_text(const std::string& text);

/// Of a part that cmake/HashCode.cmake names, such as "engine", "optimizer:adam" or a rule's file.
/// For any other, of the whole program.
std::string code_hash(const std::string& part);

/// Sixteen random hexadecimal digits.
std::string new_run_id();

}  // namespace parasol
