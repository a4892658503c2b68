// The smoothed Weiszfeld algorithm of RFA: Pillutla, Kakade and Harchaoui (2019). From v = 0, each
// pass makes v the mean weighted by 1 / max(smoothing, |y - v|). Among vectors that are closer than
// the smoothing this is the plain mean, so its default is far below a usual update.

#include <algorithm>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

class GeometricMedian final : public Aggregator {
 public:
  explicit GeometricMedian(const Settings& settings)
      : smoothing_(settings.real("smoothing")), passes_(settings.integer("passes")) {}

  Tensor aggregate(const Vectors& vectors, const RoundContext& /*round*/) const override {
    Tensor median = kernels::blank_like(vectors.front()).zero_();
    std::vector<double> weights(vectors.size());
    for (std::int64_t pass = 0; pass < passes_; ++pass) {
      double total = 0;
      for (std::size_t i = 0; i < vectors.size(); ++i)
        total += weights[i] = 1 / std::max(smoothing_, kernels::distance(vectors[i], median));
      for (double& weight : weights) weight /= total;
      median = weighted_sum_of(vectors, weights);
    }
    return median;
  }

 private:
  double smoothing_;
  std::int64_t passes_;
};

}  // namespace

AggregatorInfo geometric_median_info() {
  return {
      .name = "geometric-median",
      .settings = {Setting::real("smoothing", "the least that a distance counts as")
                       .above(0)
                       .by_default(1e-6),
                   Setting::integer("passes", "of Weiszfeld's algorithm")
                       .at_least(1)
                       .at_most(1e4)
                       .by_default(8)},
      .make = [](const Settings& settings) { return std::make_unique<GeometricMedian>(settings); }};
}

}  // namespace parasol
