#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "optimizers/random.hpp"

namespace parasol {

/// A function with a known minimum. Many threads call it at once.
struct TestFunction {
  using Point = std::span<const double>;

  std::string name;
  /// The default start: as many numbers as the function has variables, or one for all.
  std::vector<double> start;
  std::int64_t dimension = 2;
  /// Returns the value, and writes the gradient.
  std::function<double(Point, std::span<double>)> value;
  /// The value above the minimum. Without it, the minimum is 0.
  std::function<double(Point)> gap{};
  /// If the function is a mean over rows: as `value`, on that many rows drawn from the stream.
  std::function<double(Point, std::span<double>, std::int64_t, const RandomStream&)> sampled{};
  /// Of the rows that it makes when it is first called.
  double bytes = 0;
  /// If each worker has a function of its own: as `value`, which is their mean.
  std::function<double(int, Point, std::span<double>)> of_worker{};
  std::function<double(int, Point, std::span<double>, std::int64_t, const RandomStream&)>
      sampled_by_worker{};
  /// Set instead of those functions, if they depend on the run's workers and seed.
  std::function<TestFunction(int, std::int64_t)> for_run{};
};

}  // namespace parasol
