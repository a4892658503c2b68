#pragma once

#include <string>
#include <vector>

#include "data/datasets/dataset.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Of a table's columns that train without an error, but leak the label or drown the others.
std::vector<std::string> warn_of_odd_features(const Dataset& data, const Settings& settings);

}  // namespace parasol
