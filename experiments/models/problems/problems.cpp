#include "experiments/models/problems/problems.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "experiments/models/problems/quadratics.hpp"
#include "experiments/models/problems/regression.hpp"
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
constexpr std::array problem_names{
    "beale",           "quadratic",          "rosenbrock",   "tridiagonal:SIZE",
    "quadratics:SIZE", "least-squares:SIZE", "logistic:SIZE"};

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
  if (tensor.numel() != dimension) {
    throw std::invalid_argument(
        fmt::format("a point has {} coordinates, not {}", dimension, tensor.numel()));
  }
  return {kernels::elements<double>(tensor, tensor), static_cast<std::size_t>(dimension)};
}

/// `size` is VARIABLES, with ten rows for each, or ROWSxVARIABLES.
TestFunction find_regression(const std::string& kind, const std::string& size) {
  const auto parts = split(size, 'x');
  const auto number = [&](std::size_t index) {
    const auto value = parts.size() <= 2 && index < parts.size() ? parse_integer(parts[index]) : 0;
    return value > 0 && value <= most_dimensions ? *value : 0;
  };
  const std::int64_t dimension = number(parts.size() - 1);
  const std::int64_t rows = parts.size() == 1 ? 10 * dimension : number(0);
  if (rows == 0 || dimension == 0 || rows > most_dimensions / dimension) {
    throw InputError(
        "problem {0} needs a size, as in {0}:100 or, with 500 rows, {0}:500x100, whose rows times "
        "variables are at most {1}",
        kind, most_dimensions);
  }
  TestFunction function =
      kind == "logistic" ? logistic_regression(rows, dimension) : least_squares(rows, dimension);
  function.name = fmt::format("{}:{}x{}", kind, rows, dimension);
  // Below this, reading what is free would take longer than planning a run does.
  constexpr double always_free = 16e6;
  if (function.bytes > always_free && function.bytes > available_memory()) {
    throw InputError(
        "the rows of problem {} need {:.3g} GB, and {:.3g} GB are free: give fewer, as in "
        "{}:ROWSxVARIABLES",
        function.name, function.bytes / 1e9, available_memory() / 1e9, kind);
  }
  return function;
}

/// By Bailey's polar method (1994).
double student_t(const RandomStream& pair, double freedom) {
  return std::sqrt(freedom * std::expm1(-2 / freedom * std::log(pair.uniform(0)))) *
         std::cos(2 * std::numbers::pi * pair.uniform(1));
}

RandomStream tilt_draws(std::int64_t seed, int worker) {
  return RandomStream(seed, worker, Purpose::problem).branch(-1);
}

}  // namespace

bool is_built_in_problem(std::string_view name) {
  return std::ranges::any_of(problem_names, [&](std::string_view known) {
    return known.substr(0, known.find(':')) == name;
  });
}

TestFunction built_in_problem(std::string_view name) {
  const std::string wanted = lowercase(trimmed(name));
  if (wanted == "beale") return {.name = wanted, .start = {1, 1}, .value = beale};
  if (wanted == "quadratic") return {.name = wanted, .start = {-3, -2}, .value = quadratic};
  if (wanted == "rosenbrock") return {.name = wanted, .start = {-1.2, 1}, .value = rosenbrock};
  const auto parts = split(wanted, ':');
  if (!parts.empty() && (parts[0] == "least-squares" || parts[0] == "logistic")) {
    return find_regression(parts[0], parts.size() == 2 ? parts[1] : "");
  }
  if (!parts.empty() && parts[0] == "quadratics")
    return quadratics(parts.size() == 2 ? parts[1] : "");
  if (parts.empty() || parts[0] != "tridiagonal") {
    const std::vector<std::string> names(problem_names.begin(), problem_names.end());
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
                                 double start_spread, Disturbance disturbance, std::int64_t seed)
    : function_(function.for_run ? function.for_run(disturbance.workers, seed)
                                 : std::move(function)),
      start_(std::move(start)),
      start_spread_(start_spread),
      disturbance_(disturbance),
      seed_(seed) {
  // On a 2-D problem, one number is more likely a slip than a point on the diagonal.
  const bool one_for_all = start_.size() == 1 && function_.start.size() == 1;
  if (std::ssize(start_) != function_.dimension && !one_for_all) {
    throw InputError("start has {} numbers, but {} has {} variables: give one for each",
                     start_.size(), function_.name, function_.dimension);
  }
  if (disturbance.heterogeneity > 0 && disturbance.workers == 1) {
    throw InputError("heterogeneity has no effect on one worker: remove it");
  }
  info_.parameters = function_.dimension;
  info_.metrics = {{.name = "loss", .description = "The function's value at the centre"},
                   {.name = "grad_norm", .description = "Norm of its gradient, without noise"},
                   {.name = "gap", .description = "The value above the known minimum"}};
  for (Metric& metric : info_.metrics) metric.better = Metric::Better::lower;
  info_.target_metric = 2;
  info_.analytic = true;
  info_.noisy = disturbance.noise > 0;
  info_.data_bytes = function_.bytes;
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

double AnalyticProblem::tilt(int worker, Point point, std::span<double> gradient) const {
  const std::int64_t dimension = function_.dimension;
  // Not in the constructor, since a sweep builds every run just to check it.
  std::call_once(centred_, [&] {
    mean_draw_.resize(point.size());
    double squares = 0;
    for (int other = 0; other < disturbance_.workers; ++other) {
      const RandomStream draws = tilt_draws(seed_, other);
      for (std::int64_t i = 0; i < dimension; ++i) {
        // Welford's update.
        const double step = draws.normal(i) - mean_draw_[i];
        mean_draw_[i] += step / (other + 1);
        squares += step * step * other / (other + 1);
      }
    }
    const double count = static_cast<double>(dimension) * disturbance_.workers;
    tilt_scale_ = disturbance_.heterogeneity / std::sqrt(squares / count);
  });
  const RandomStream draws = tilt_draws(seed_, worker);
  double value = 0;
  for (std::int64_t i = 0; i < dimension; ++i) {
    const double slope = tilt_scale_ * (draws.normal(i) - mean_draw_[i]);
    gradient[i] += slope;
    value += slope * point[i];
  }
  return value;
}

void AnalyticProblem::add_noise(const Batch& batch, std::span<double> gradient) const {
  const auto random = RandomStream(seed_, batch.worker, Purpose::gradient_noise).branch(batch.step);
  const double tail = disturbance_.tail;
  for (std::int64_t i = 0; i < function_.dimension; ++i) {
    gradient[i] +=
        disturbance_.noise * (tail > 0 ? student_t(random.branch(i), tail) : random.normal(i));
  }
}

Score AnalyticProblem::gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const {
  const Point point = view(weights, function_.dimension);
  const auto gradients = view(gradient, function_.dimension);
  // Faulty workers have no function of their own.
  const int own = batch.worker % disturbance_.workers;
  double loss = 0;
  if (disturbance_.rows > 0) {
    const auto random = RandomStream(seed_, batch.worker, Purpose::shuffle).branch(batch.step);
    loss = function_.sampled
               ? function_.sampled(point, gradients, disturbance_.rows, random)
               : function_.sampled_by_worker(own, point, gradients, disturbance_.rows, random);
  } else if (function_.of_worker) {
    loss = function_.of_worker(own, point, gradients);
  } else {
    loss = function_.value(point, gradients);
  }
  if (disturbance_.heterogeneity > 0) loss += tilt(batch.worker, point, gradients);
  if (disturbance_.noise > 0) add_noise(batch, gradients);
  return {.loss = loss};
}

std::vector<double> AnalyticProblem::evaluate(const Tensor& weights) const {
  const Tensor gradient = kernels::blank_like(weights);
  const Point point = view(weights, function_.dimension);
  const double loss = function_.value(point, view(gradient, function_.dimension));
  return {loss, kernels::norm(gradient), function_.gap ? function_.gap(point) : loss};
}

}  // namespace parasol
