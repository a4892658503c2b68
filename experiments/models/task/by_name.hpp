#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "data/datasets/array.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), &Named::name);
  return names;
}

/// For each array, its value in a setting such as "mse", which is for all, or "a=mse,b=l1". Empty
/// where none is given. `each` declares one value. Throws InputError.
std::vector<std::optional<Value>> values_by_name(const Settings& settings, const Setting& each,
                                                 const std::vector<Array>& arrays);

}  // namespace parasol
