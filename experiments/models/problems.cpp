#include "experiments/models/problems.hpp"

#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"
#include "optimizers/random.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

using Point = TestFunction::Point;

constexpr std::int64_t most_dimensions = 1'000'000'000;

/// (1.5 - x + xy)^2 + (2.25 - x + xy^2)^2 + (2.625 - x + xy^3)^2, least at (3, 0.5).
double beale(Point point, std::span<double> gradient) {
  const double x = point[0];
  const double y = point[1];
  const double a = 1.5 - x + x * y;
  const double b = 2.25 - x + x * y * y;
  const double c = 2.625 - x + x * y * y * y;
  gradient[0] = 2 * (a * (y - 1) + b * (y * y - 1) + c * (y * y * y - 1));
  gradient[1] = 2 * x * (a + 2 * b * y + 3 * c * y * y);
  return a * a + b * b + c * c;
}

double quadratic(Point point, std::span<double> gradient) {
  const double x = point[0];
  const double y = point[1];
  gradient[0] = 2 * x + y;
  gradient[1] = x + 2 * y;
  return x * x + x * y + y * y;
}

/// (1 - x)^2 + 100 (y - x^2)^2, least at (1, 1).
double rosenbrock(Point point, std::span<double> gradient) {
  const double x = point[0];
  const double valley = point[1] - x * x;
  gradient[0] = 2 * (x - 1) - 400 * x * valley;
  gradient[1] = 200 * valley;
  return (1 - x) * (1 - x) + 100 * valley * valley;
}

/// x'Ax/2 - b'x, with A = tridiag(-1, 2, -1)/4 and b = (-1/4, 0, ..., 0).
double tridiagonal(Point x, std::span<double> gradient) {
  double twice_value = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double left = i > 0 ? x[i - 1] : 0;
    const double right = i + 1 < x.size() ? x[i + 1] : 0;
    gradient[i] = (2 * x[i] - left - right) / 4;
    twice_value += x[i] * gradient[i];
  }
  gradient[0] += 0.25;
  return twice_value / 2 + x[0] / 4;
}

/// From the error against the minimiser x[i] = -(d - i)/(d + 1). Subtracting the least value
/// instead would lose every digit near the end.
double tridiagonal_gap(Point x) {
  const auto size = static_cast<double>(x.size());
  double previous = 0;
  double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double error = x[i] + (size - static_cast<double>(i)) / (size + 1);
    sum += (error - previous) * (error - previous);
    previous = error;
  }
  return (sum + previous * previous) / 8;
}

std::span<double> view(const Tensor& tensor, std::int64_t dimension) {
  if (tensor.numel() != dimension) throw std::invalid_argument("a point has the wrong size");
  return {kernels::elements<double>(tensor, tensor), static_cast<std::size_t>(dimension)};
}

}  // namespace

TestFunction find_test_function(std::string_view name) {
  const std::string wanted = lowercase(trimmed(name));
  if (wanted == "beale") return {.name = wanted, .start = {1, 1}, .value = beale};
  if (wanted == "quadratic") return {.name = wanted, .start = {-3, -2}, .value = quadratic};
  if (wanted == "rosenbrock") return {.name = wanted, .start = {-1.2, 1}, .value = rosenbrock};
  const auto parts = split(wanted, ':');
  if (parts.empty() || parts[0] != "tridiagonal") {
    const std::vector<std::string> names{"beale", "quadratic", "rosenbrock", "tridiagonal:SIZE"};
    throw InputError("unknown problem '{}': did you mean '{}'? Choose from {}", name,
                     nearest_spelling(name, names), fmt::join(names, ", "));
  }
  const auto size = parts.size() == 2 ? parse_integer(parts[1]) : std::nullopt;
  if (!size || *size < 1 || *size > most_dimensions) {
    throw InputError("problem '{}' needs a size from 1 to {}, as in tridiagonal:1729", name,
                     most_dimensions);
  }
  return {.name = fmt::format("tridiagonal:{}", *size),
          .start = {0},
          .dimension = *size,
          .value = tridiagonal,
          .gap = tridiagonal_gap};
}

AnalyticProblem::AnalyticProblem(TestFunction function, std::vector<double> start,
                                 double start_spread, double noise, std::int64_t seed)
    : function_(std::move(function)),
      start_(std::move(start)),
      start_spread_(start_spread),
      noise_(noise),
      seed_(seed) {
  // On a 2-D problem, one number is more likely a slip than a point on the diagonal.
  const bool one_for_all = start_.size() == 1 && function_.start.size() == 1;
  if (std::ssize(start_) != function_.dimension && !one_for_all) {
    throw InputError("start has {} numbers, but {} has {} variables: give one for each",
                     start_.size(), function_.name, function_.dimension);
  }
  info_.parameters = function_.dimension;
  info_.metrics = {{.name = "loss", .description = "The function's value at the centre"},
                   {.name = "grad_norm", .description = "Norm of its gradient, without noise"},
                   {.name = "gap", .description = "The value above the known minimum"}};
  info_.target_metric = 2;
}

Tensor AnalyticProblem::initial_weights() const {
  return at::tensor(start_, at::kDouble).expand({function_.dimension}).contiguous();
}

void AnalyticProblem::displace_start(Tensor& replica, int worker) const {
  if (start_spread_ == 0) return;
  const RandomStream random(seed_, worker, Purpose::start);
  std::int64_t coordinate = 0;
  for (double& value : view(replica, function_.dimension)) {
    value += start_spread_ * (2 * random.uniform(coordinate++) - 1);
  }
}

Score AnalyticProblem::gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const {
  const auto slopes = view(gradient, function_.dimension);
  const double loss = function_.value(view(weights, function_.dimension), slopes);
  if (noise_ > 0) {
    const auto random =
        RandomStream(seed_, batch.worker, Purpose::gradient_noise).branch(batch.step);
    std::int64_t coordinate = 0;
    for (double& slope : slopes) slope += noise_ * random.normal(coordinate++);
  }
  return {.loss = loss};
}

std::vector<double> AnalyticProblem::evaluate(const Tensor& weights) const {
  const Tensor gradient = kernels::blank_like(weights);
  const Point point = view(weights, function_.dimension);
  const double loss = function_.value(point, view(gradient, function_.dimension));
  return {loss, kernels::norm(gradient), function_.gap ? function_.gap(point) : loss};
}

}  // namespace parasol
