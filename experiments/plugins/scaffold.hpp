#pragma once

#include <filesystem>
#include <string>

namespace parasol {

/// Makes a new folder with a working rule or peer, its test and a CMake file. Throws InputError.
void write_scaffold(const std::string& name, bool peer, const std::filesystem::path& folder);

}  // namespace parasol
