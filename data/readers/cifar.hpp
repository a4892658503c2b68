#pragma once

#include <filesystem>
#include <optional>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// The binary version of CIFAR-10 or CIFAR-100, if that is what the folder holds. Throws
/// InputError.
std::optional<Dataset> read_cifar_folder(const std::filesystem::path& folder);

}  // namespace parasol
