#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "optimizers/tensor.hpp"

namespace parasol {

/// The input of one local step.
struct Batch {
  int worker = 0;
  std::int64_t step = 0;
  /// Rows of the training set; empty for an analytic problem.
  std::vector<std::int64_t> examples;
};

struct Score {
  double loss = 0;
  double accuracy = std::numeric_limits<double>::quiet_NaN();
};

/// A column that an objective or a rule adds to the run file.
struct Metric {
  std::string name;
  std::string description;
};

struct ObjectiveInfo {
  std::int64_t parameters = 0;
  /// Size of the training set; 0 for an analytic problem.
  std::int64_t examples = 0;
  /// What evaluate() returns, in order.
  std::vector<Metric> metrics;
  /// The metric that `target` is compared with.
  std::size_t target_metric = 0;
  bool higher_is_better = false;
};

/// A model with its data, or an analytic problem. It holds no weights, and is called from many
/// threads at once.
class Objective {
 public:
  virtual ~Objective() = default;

  virtual const ObjectiveInfo& info() const = 0;
  /// Flat, in the order of the model's parameters.
  virtual Tensor initial_weights() const = 0;
  /// Moves a worker's first copy of them, if each worker has a start of its own.
  virtual void displace_start(Tensor& /*replica*/, int /*worker*/) const {}
  /// Overwrites `gradient` with that of the batch's mean loss.
  virtual Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const = 0;
  virtual std::vector<double> evaluate(const Tensor& weights) const = 0;
};

}  // namespace parasol
