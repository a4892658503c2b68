#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>
#include <vector>

#include "experiments/models/test_function.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

/// `name` is without a size.
bool is_built_in_problem(std::string_view name);

/// Such as beale or tridiagonal:D. Throws InputError.
TestFunction built_in_problem(std::string_view name);

/// How the workers' gradients depart from the function's own.
struct Disturbance {
  /// The scale of independent noise on each coordinate.
  double noise = 0;
  /// The degrees of freedom of Student's t for that noise; 0 for a Gaussian.
  double tail = 0;
  /// Rows to draw for each step; 0 for all.
  std::int64_t rows = 0;
  /// Each worker's function has a linear term of its own, with this root mean square per
  /// coordinate. The terms sum to 0, so the workers' mean is still the function.
  double heterogeneity = 0;
  int workers = 1;
};

/// A test function in float64.
class AnalyticProblem final : public Objective {
 public:
  /// Throws InputError if `start` does not fit the function.
  AnalyticProblem(TestFunction function, std::vector<double> start, double start_spread,
                  Disturbance disturbance, std::int64_t seed);

  const ObjectiveInfo& info() const override { return info_; }
  Tensor initial_weights() const override;
  void displace_start(Tensor& replica, int worker) const override;
  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override;
  std::vector<double> evaluate(const Tensor& weights) const override;

 private:
  /// Adds the worker's linear term to the gradient, and returns its value.
  double tilt(int worker, TestFunction::Point point, std::span<double> gradient) const;
  void add_noise(const Batch& batch, std::span<double> gradient) const;

  TestFunction function_;
  std::vector<double> start_;
  double start_spread_;
  Disturbance disturbance_;
  std::int64_t seed_;
  ObjectiveInfo info_;
  mutable std::once_flag centred_;
  /// Of the workers' draws for their linear terms.
  mutable std::vector<double> mean_draw_;
  mutable double tilt_scale_ = 0;
};

}  // namespace parasol
