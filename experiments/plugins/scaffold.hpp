#pragma once

#include <filesystem>
#include <string>

namespace parasol {

/// The copy of Parasol that a new rule starts from, and is built against.
struct ScaffoldKind {
  bool peer = false;
  bool python = false;
};

struct ScaffoldOrigin {
  std::filesystem::path templates;
  std::filesystem::path cmake_package;
};

/// Makes a new folder with a working rule or peer, its test and a CMake file. Throws InputError.
void write_scaffold(const std::string& name, ScaffoldKind kind, const std::filesystem::path& folder,
                    const ScaffoldOrigin& origin);

}  // namespace parasol
