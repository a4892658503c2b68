// Centred clipping: Karimireddy, He and Jaggi (2021). From the last round's v, each pass adds the
// mean of (y - v) min(1, radius / |y - v|).

#include <algorithm>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

class CentredClipping final : public Aggregator {
 public:
  explicit CentredClipping(const Settings& settings)
      : radius_(settings.real("radius")), passes_(settings.integer("passes")) {}

  Tensor aggregate(const Vectors& vectors, const RoundContext& round) const override {
    Tensor& centre = (*round.store)["centre"];
    if (!centre.defined()) centre = kernels::blank_like(vectors.front()).zero_();
    std::vector<double> weights(vectors.size());
    for (std::int64_t pass = 0; pass < passes_; ++pass) {
      double rest = 1;
      for (std::size_t i = 0; i < vectors.size(); ++i) {
        const double distance = std::max(radius_, kernels::distance(vectors[i], centre));
        rest -= weights[i] = radius_ / distance / static_cast<double>(vectors.size());
      }
      centre = kernels::scaled_sum(weighted_sum_of(vectors, weights), centre, rest);
    }
    return centre;
  }

 private:
  double radius_;
  std::int64_t passes_;
};

}  // namespace

AggregatorInfo centred_clipping_info() {
  return {
      .name = "centred-clipping",
      .settings = {Setting::real("radius", "to which a vector's distance from the centre is cut")
                       .above(0)
                       .by_default(10),
                   Setting::integer("passes", "of clipping, each around the last one's result")
                       .at_least(1)
                       .at_most(1e4)
                       .by_default(3)},
      .make = [](const Settings& settings) { return std::make_unique<CentredClipping>(settings); }};
}

}  // namespace parasol
