#pragma once

#include "experiments/models/test_function.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// The mean of log(1 + exp(-row x)), plus l2 |x|^2 / 2. Each row of float64 `rows` is an example
/// times its label of -1 or 1. Workers have equal parts of them, in order. Throws InputError if
/// there are too many columns to find the minimum.
TestFunction logistic_on(const Tensor& rows, double l2);

}  // namespace parasol
