#pragma once

// Regression on made-up rows, whose minimiser is known at any size without solving for it.

#include <cstdint>

#include "experiments/models/test_function.hpp"

namespace parasol {

/// The mean of (a'x - a'x*)^2 / 2 over the rows a.
TestFunction least_squares(std::int64_t rows, std::int64_t dimension);

/// The mean cross-entropy over the rows a, whose label is 1 with probability sigmoid(a'x*). The
/// function takes the expectation over the labels, and a sampled row draws its own.
TestFunction logistic_regression(std::int64_t rows, std::int64_t dimension);

}  // namespace parasol
