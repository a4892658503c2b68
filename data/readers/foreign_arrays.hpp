#pragma once

// LIBSVM files and folders of images, which scikit-learn and Pillow read. All throw InputError.

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "data/readers/named_arrays.hpp"
#include "data/readers/read_dataset.hpp"

namespace parasol {

/// Empty unless its first lines are LIBSVM's.
std::optional<Dataset> read_libsvm_file(const std::filesystem::path& path,
                                        const ReadOptions& options, Allowance& allowance);

/// Empty unless `names` are such files called train, test and val, or NAME, NAME.t and NAME.val.
std::optional<Dataset> read_libsvm_folder(const std::filesystem::path& folder,
                                          const std::set<std::string>& names,
                                          const ReadOptions& options, Allowance& allowance);

/// Empty unless it has a folder of images for each class, or such folders in train/. For a
/// prediction, it may hold the images themselves.
std::optional<Dataset> read_image_folder(const std::filesystem::path& folder,
                                         const ReadOptions& options, Allowance& allowance);

}  // namespace parasol
