#pragma once

// The JSON of LEAF (Caldas et al., 2018): {"user_data": {USER: {"x": [...], "y": [...]}}}. Both
// throw InputError.

#include <filesystem>
#include <optional>
#include <vector>

#include "data/readers/named_arrays.hpp"

namespace parasol {

struct LeafFiles {
  std::vector<std::filesystem::path> train{};
  std::vector<std::filesystem::path> test{};
  std::vector<std::filesystem::path> validation{};
  /// In place of the others.
  std::vector<std::filesystem::path> undivided{};
};

/// Those in its folders train, test and val, or else its own, by their names. Empty if it has none.
std::optional<LeafFiles> find_leaf_files(const std::filesystem::path& folder);

/// Each user is a client. The arrays are not yet measured.
Dataset read_leaf(const LeafFiles& files, Allowance& allowance);

}  // namespace parasol
