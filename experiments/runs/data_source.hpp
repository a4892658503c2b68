#pragma once

#include <filesystem>
#include <string>

namespace parasol {

/// Whether this is the name of a dataset rather than a path.
bool is_named_dataset(const std::string& name);

/// The folder of a named dataset, or the given folder. Throws InputError if there is none.
std::filesystem::path locate_dataset(const std::string& name);

}  // namespace parasol
