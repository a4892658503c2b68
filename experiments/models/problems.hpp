#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/objective.hpp"

namespace parasol {

/// A function with a known minimum.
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
};

/// beale, quadratic, rosenbrock or tridiagonal:D. Throws InputError for anything else.
TestFunction find_test_function(std::string_view name);

/// A test function in float64, with Gaussian noise on each coordinate of its gradient.
class AnalyticProblem final : public Objective {
 public:
  /// Throws InputError if `start` does not fit the function.
  AnalyticProblem(TestFunction function, std::vector<double> start, double start_spread,
                  double noise, std::int64_t seed);

  const ObjectiveInfo& info() const override { return info_; }
  Tensor initial_weights() const override;
  void displace_start(Tensor& replica, int worker) const override;
  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override;
  std::vector<double> evaluate(const Tensor& weights) const override;

 private:
  TestFunction function_;
  std::vector<double> start_;
  double start_spread_;
  double noise_;
  std::int64_t seed_;
  ObjectiveInfo info_;
};

}  // namespace parasol
