#pragma once

#include <vector>

#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Of model_group(): what a model's loss counts, and how its state is treated.
std::vector<Setting> scoring_settings();

}  // namespace parasol
