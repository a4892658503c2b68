#include "experiments/models/problems/logistic_data.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

class RegularisedLogistic {
 public:
  RegularisedLogistic(Tensor rows, double l2) : rows_(std::move(rows)), l2_(l2) {}

  const Tensor& rows() const { return rows_; }

  /// With the sum over `some` rows divided by `count`.
  double value(const Tensor& some, double count, TestFunction::Point point,
               std::span<double> gradient) const {
    const Tensor x = at::tensor(at::ArrayRef(point.data(), point.size()), at::kDouble);
    const Tensor margins = some.mv(x);
    if (!gradient.empty()) {
      const Tensor slope = slope_at(some, count, x, margins);
      std::copy_n(slope.const_data_ptr<double>(), gradient.size(), gradient.begin());
    }
    return loss_at(count, x, margins);
  }

  double gap(TestFunction::Point point) {
    // Not before the first use, since a sweep builds every run just to check it.
    std::call_once(solved_, [&] { minimum_ = minimum(); });
    return std::max(0.0, value(rows_, static_cast<double>(rows_.size(0)), point, {}) - minimum_);
  }

 private:
  double loss_at(double count, const Tensor& x, const Tensor& margins) const {
    return l2_ / 2 * x.dot(x).item<double>() -
           at::log_sigmoid(margins).sum().item<double>() / count;
  }

  Tensor slope_at(const Tensor& some, double count, const Tensor& x, const Tensor& margins) const {
    return x.addmv(some.t(), margins.neg().sigmoid_(), l2_, -1 / count);
  }

  /// By Newton's method, halving a step until it descends.
  double minimum() const {
    const auto count = static_cast<double>(rows_.size(0));
    const auto loss = [&](const Tensor& x) { return loss_at(count, x, rows_.mv(x)); };
    Tensor x = at::zeros({rows_.size(1)}, at::kDouble);
    for (double least = loss(x);;) {
      const Tensor margins = rows_.mv(x);
      const Tensor curvature = margins.sigmoid().mul_(margins.neg().sigmoid_()).unsqueeze(1);
      const Tensor hessian =
          at::eye(x.numel(), at::kDouble).addmm(rows_.t(), rows_.mul(curvature), l2_, 1 / count);
      Tensor step = at::linalg_solve(hessian, slope_at(rows_, count, x, margins));
      for (int halvings = 0; !(loss(x.sub(step)) < least); step.div_(2)) {
        if (++halvings > 30) return least;
      }
      least = loss(x.sub_(step));
    }
  }

  Tensor rows_;
  double l2_;
  std::once_flag solved_;
  double minimum_ = 0;
};

}  // namespace

TestFunction logistic_on(const Tensor& rows, double l2) {
  constexpr std::int64_t most_columns = 5000;
  if (rows.size(1) > most_columns) {
    throw InputError(
        "problem logistic finds its minimum for at most {} features, not {}: train --model mlp: "
        "instead",
        most_columns, rows.size(1));
  }
  const auto problem = std::make_shared<RegularisedLogistic>(rows, l2);
  const std::int64_t count = rows.size(0);
  TestFunction whole{.name = "logistic",
                     .start = {0},
                     .dimension = rows.size(1),
                     .value =
                         [=](auto x, auto gradient) {
                           return problem->value(problem->rows(), static_cast<double>(count), x,
                                                 gradient);
                         },
                     .gap = [=](auto x) { return problem->gap(x); },
                     .bytes = 3 * static_cast<double>(rows.nbytes())};
  TestFunction function = whole;
  function.for_run = [=](int workers, std::int64_t /*seed*/) {
    if (workers > count)
      throw InputError("{} rows cannot be dealt to {} workers: use fewer", count, workers);
    const auto part = [=](int worker) {
      return problem->rows().slice(0, count * worker / workers, count * (worker + 1) / workers);
    };
    // Parts may differ by a row. Dividing by their mean size keeps the workers' mean exact.
    const double size = static_cast<double>(count) / workers;
    TestFunction made = whole;
    made.of_worker = [=](int worker, auto x, auto gradient) {
      return problem->value(part(worker), size, x, gradient);
    };
    made.sampled_by_worker = [=](int worker, auto x, auto gradient, std::int64_t drawn,
                                 const RandomStream& random) {
      const Tensor own = part(worker);
      std::vector<std::int64_t> places(static_cast<std::size_t>(drawn));
      for (std::int64_t i = 0; std::int64_t& place : places)
        place =
            static_cast<std::int64_t>(random.bits(i++) % static_cast<std::uint64_t>(own.size(0)));
      return problem->value(own.index_select(0, at::tensor(places)),
                            static_cast<double>(drawn) * size / static_cast<double>(own.size(0)), x,
                            gradient);
    };
    return made;
  };
  return function;
}

}  // namespace parasol
