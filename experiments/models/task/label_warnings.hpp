#pragma once

#include <string>
#include <vector>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// Of class names that may be misspellings of others, and would count as classes of their own.
std::vector<std::string> warn_of_stray_labels(Dataset& data);

}  // namespace parasol
