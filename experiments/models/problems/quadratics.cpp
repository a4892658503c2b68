#include "experiments/models/problems/quadratics.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {
namespace {

using Point = TestFunction::Point;

class Quadratics {
 public:
  Quadratics(std::size_t size, int workers, std::int64_t seed)
      : size_(size), workers_(workers), seed_(seed) {}

  /// The mean over the workers from `first` to before `end`.
  double value(int first, int end, Point x, std::span<double> gradient) {
    // Not before the first use, since a sweep builds every run just to check it.
    std::call_once(filled_, [&] { fill(); });
    std::ranges::fill(gradient, 0);
    double sum = 0;
    for (int worker = first; worker < end; ++worker) {
      for (std::size_t i = 0; i < size_; ++i) {
        const double singular = 0.5 + 0.5 * static_cast<double>(i) / static_cast<double>(size_ - 1);
        const double along = product(axis(worker, i), x);
        const double slope = singular * singular * along / (end - first);
        add(gradient, axis(worker, i), slope);
        sum += slope * along / 2;
      }
    }
    return sum;
  }

 private:
  static double product(Point a, Point b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }
  static void add(std::span<double> to, Point part, double scale) {
    for (std::size_t i = 0; i < to.size(); ++i) to[i] += scale * part[i];
  }

  std::span<double> axis(int worker, std::size_t index) {
    return std::span(axes_).subspan((static_cast<std::size_t>(worker) * size_ + index) * size_,
                                    size_);
  }

  /// Normal vectors, made orthonormal.
  void fill() {
    axes_.resize(static_cast<std::size_t>(workers_) * size_ * size_);
    for (int worker = 0; worker < workers_; ++worker) {
      const RandomStream random = RandomStream(seed_, worker, Purpose::problem).branch(-2);
      std::int64_t draws = 0;
      for (std::size_t i = 0; i < size_; ++i) {
        const auto own = axis(worker, i);
        for (double& element : own) element = random.normal(draws++);
        for (std::size_t j = 0; j < i; ++j)
          add(own, axis(worker, j), -product(own, axis(worker, j)));
        const double norm = std::sqrt(product(own, own));
        for (double& element : own) element /= norm;
      }
    }
  }

  std::size_t size_;
  int workers_;
  std::int64_t seed_;
  std::once_flag filled_;
  std::vector<double> axes_;
};

}  // namespace

TestFunction quadratics(std::string_view size) {
  constexpr std::int64_t most = 1000;
  const std::int64_t dimension = parse_integer(size).value_or(0);
  if (dimension < 2 || dimension > most)
    throw InputError("problem quadratics needs a size from 2 to {}, as in quadratics:10", most);
  TestFunction function{.name = fmt::format("quadratics:{}", dimension),
                        .start = {1},
                        .dimension = dimension,
                        .value = {}};
  function.for_run = [function](int workers, std::int64_t seed) {
    const auto all = std::make_shared<Quadratics>(function.dimension, workers, seed);
    TestFunction made = function;
    made.value = [=](Point x, std::span<double> gradient) {
      return all->value(0, workers, x, gradient);
    };
    made.of_worker = [=](int worker, Point x, std::span<double> gradient) {
      return all->value(worker, worker + 1, x, gradient);
    };
    made.bytes = static_cast<double>(sizeof(double) * made.dimension * made.dimension) * workers;
    return made;
  };
  return function;
}

}  // namespace parasol
