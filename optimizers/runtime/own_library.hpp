#pragma once

#include <filesystem>

namespace parasol {

/// The file of libparasol.so. The process's own program may be any other, such as Python.
std::filesystem::path own_library();

}  // namespace parasol
