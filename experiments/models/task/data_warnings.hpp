#pragma once

#include <string>
#include <vector>

#include "data/datasets/dataset.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Of data that train without an error, but mislead: class names that may be misspellings of
/// others, and a table's columns that leak the label or drown the others.
std::vector<std::string> warn_of_odd_data(const Dataset& data, const Settings& settings);

}  // namespace parasol
