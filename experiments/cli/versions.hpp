#pragma once

#include <string>
#include <utility>
#include <vector>

namespace parasol {

/// Each library's name and version. Where a library can tell, that of the one that was loaded.
std::vector<std::pair<std::string, std::string>> library_versions();

/// The text of --version.
std::string describe_versions();

}  // namespace parasol
