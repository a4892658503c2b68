// The mean, of buckets or of mixed vectors. Without those, the rule takes its own.

#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

class PlainMean final : public Aggregator {
 public:
  Tensor aggregate(const Vectors& vectors, const RoundContext& /*round*/) const override {
    return mean_of(vectors);
  }
};

}  // namespace

AggregatorInfo mean_info() {
  return {.name = "mean",
          .make = [](const Settings&) { return std::make_unique<PlainMean>(); },
          .coordinatewise = true};
}

}  // namespace parasol
