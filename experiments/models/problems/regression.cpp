#include "experiments/models/problems/regression.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

using Point = TestFunction::Point;

double dot(Point a, Point b) {
  return kernels::sum_over_indices(std::ssize(a), [=](std::int64_t i) { return a[i] * b[i]; });
}

/// Standard normal rows, and a minimiser of norm about 1. They are the same for every seed.
class Design {
 public:
  Design(std::int64_t rows, std::int64_t dimension) : rows_(rows), dimension_(dimension) {}

  std::int64_t rows() const { return rows_; }
  Point row(std::int64_t index) const {
    return Point(features_).subspan(index * dimension_, dimension_);
  }
  /// The row's product with the minimiser.
  double truth(std::int64_t index) const { return truths_[index]; }

  /// Not before the first use, since a sweep builds every run just to check it.
  void fill_once() {
    std::call_once(filled_, [&] {
      const RandomStream random(0, 0, Purpose::problem);
      std::vector<double> minimiser(dimension_);
      for (std::int64_t i = 0; i < dimension_; ++i) {
        minimiser[i] = random.branch(0).normal(i) / std::sqrt(static_cast<double>(dimension_));
      }
      features_.resize(rows_ * dimension_);
      const RandomStream entries = random.branch(1);
      for (std::int64_t i = 0; i < std::ssize(features_); ++i) features_[i] = entries.normal(i);
      truths_.reserve(rows_);
      for (std::int64_t i = 0; i < rows_; ++i) truths_.push_back(dot(row(i), minimiser));
    });
  }

 private:
  std::int64_t rows_;
  std::int64_t dimension_;
  std::once_flag filled_;
  std::vector<double> features_;
  std::vector<double> truths_;
};

/// A row's loss is loss(a'x, label), and its derivative in a'x is mean(a'x) - label.
struct SquaredError {
  static double mean(double score) { return score; }
  static double draw(double mean, double /*uniform*/) { return mean; }
  static double loss(double score, double label) { return (score - label) * (score - label) / 2; }
  static double excess(double score, double truth) { return loss(score, truth); }
};

struct CrossEntropy {
  static double mean(double score) { return 1 / (1 + std::exp(-score)); }
  static double draw(double mean, double uniform) { return uniform < mean ? 1 : 0; }
  static double loss(double score, double label) {
    return std::max(score, 0.0) + std::log1p(std::exp(-std::abs(score))) - label * score;
  }
  /// Near the minimum, the difference of two losses would lose every digit.
  static double excess(double score, double truth) {
    const double chance = mean(truth);
    const double error = score - truth;
    if (std::abs(error) > 1) return loss(score, chance) - loss(truth, chance);
    return std::max(0.0, std::log1p(chance * std::expm1(error)) - chance * error);
  }
};

/// `random` is null for all rows.
template <class Loss>
double mean_loss(Design& design, Point x, std::span<double> gradient, std::int64_t count,
                 const RandomStream* random) {
  design.fill_once();
  std::ranges::fill(gradient, 0);
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto rows = static_cast<std::uint64_t>(design.rows());
    const auto index = random ? static_cast<std::int64_t>(random->bits(2 * i) % rows) : i;
    double label = Loss::mean(design.truth(index));
    if (random) label = Loss::draw(label, random->uniform(2 * i + 1));
    const Point row = design.row(index);
    const double score = dot(row, x);
    sum += Loss::loss(score, label);
    const double slope = (Loss::mean(score) - label) / static_cast<double>(count);
    kernels::for_each_index(std::ssize(x), [=](std::int64_t j) { gradient[j] += slope * row[j]; });
  }
  return sum / static_cast<double>(count);
}

template <class Loss>
double mean_excess(Design& design, Point x) {
  design.fill_once();
  double sum = 0;
  for (std::int64_t i = 0; i < design.rows(); ++i) {
    sum += Loss::excess(dot(design.row(i), x), design.truth(i));
  }
  return sum / static_cast<double>(design.rows());
}

template <class Loss>
TestFunction regression(std::int64_t rows, std::int64_t dimension) {
  const auto design = std::make_shared<Design>(rows, dimension);
  TestFunction function;
  function.start = {0};
  function.dimension = dimension;
  function.bytes = static_cast<double>(sizeof(double) * ((rows + 1) * dimension + rows));
  function.value = [=](Point x, std::span<double> gradient) {
    return mean_loss<Loss>(*design, x, gradient, rows, nullptr);
  };
  function.gap = [=](Point x) { return mean_excess<Loss>(*design, x); };
  function.sampled = [=](Point x, std::span<double> gradient, std::int64_t count,
                         const RandomStream& random) {
    return mean_loss<Loss>(*design, x, gradient, count, &random);
  };
  return function;
}

}  // namespace

TestFunction least_squares(std::int64_t rows, std::int64_t dimension) {
  return regression<SquaredError>(rows, dimension);
}

TestFunction logistic_regression(std::int64_t rows, std::int64_t dimension) {
  return regression<CrossEntropy>(rows, dimension);
}

}  // namespace parasol
