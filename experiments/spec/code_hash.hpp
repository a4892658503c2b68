#pragma once

#include <string>

namespace parasol {

/// Of libparasol.so. A commit does not identify a build: there may be local edits, or other
/// options.
std::string build_hash();

/// Of a part that cmake/HashCode.cmake names, such as "engine", "optimizer:adam" or a rule's file.
/// Any other rule is linked into an experiment binary, and has the hash of that.
std::string code_hash(const std::string& part);

}  // namespace parasol
