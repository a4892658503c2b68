#pragma once

#include <string_view>

#include "experiments/models/test_function.hpp"

namespace parasol {

/// Each worker has |A x|^2 / 2, with a random A of its own whose singular values are evenly spaced
/// from 0.5 to 1 (Vogels et al. 2021). Throws InputError unless `size` is a number of variables.
TestFunction quadratics(std::string_view size);

}  // namespace parasol
