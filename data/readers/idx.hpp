#pragma once

#include <filesystem>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// One IDX array, gzipped or not. Throws InputError for a cut, damaged or foreign file.
Tensor read_idx(const std::filesystem::path& path);

/// A folder laid out as MNIST is: train-images-*, train-labels-*, t10k-images-*, t10k-labels-*.
Dataset read_idx_folder(const std::filesystem::path& folder);

}  // namespace parasol
