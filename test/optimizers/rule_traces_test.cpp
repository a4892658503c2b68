// One trace per rule, worked by hand. Worker 0's gradient is always 1 and worker 1's always 3. With
// SGD at rate 1, each takes two windows, starting from 0, and worker 0 always commits first.

#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

class ConstantSlopes final : public Objective {
 public:
  explicit ConstantSlopes(std::shared_ptr<const Objective> shape) : shape_(std::move(shape)) {}

  const ObjectiveInfo& info() const override { return shape_->info(); }
  Tensor initial_weights() const override { return shape_->initial_weights(); }
  std::vector<double> evaluate(const Tensor& weights) const override {
    return shape_->evaluate(weights);
  }
  Score gradient(const Tensor& /*weights*/, const Batch& batch, Tensor& gradient) const override {
    gradient.fill_(1 + 2 * batch.worker);
    return {};
  }

 private:
  std::shared_ptr<const Objective> shape_;
};

/// The centre's versions after the first.
void check_trace(const RawConfig& rule, const std::vector<double>& expected) {
  CAPTURE(rule);
  const Scratch scratch;
  const RawConfig common{{"problem", "quadratic"},
                         {"start", "0,0"},
                         {"workers", "2"},
                         {"window", "2"},
                         {"steps", "4"},
                         {"optimizer.name", "sgd"},
                         {"lr", "1"},
                         {"cluster.jitter", "0"}};
  train(common + rule, scratch / "run.h5", [](Training& training) {
    training.objective = std::make_shared<ConstantSlopes>(training.objective);
  });
  const auto path = RunReader(scratch / "run.h5").column("trajectory/center");
  REQUIRE(path.size() == 2 * (expected.size() + 1));
  for (std::size_t i = 0; i < expected.size(); ++i) {
    CHECK(path[2 * (i + 1)] == Approx(expected[i]).epsilon(1e-14));
  }
}

}  // namespace

TEST_CASE("Each rule follows its trace worked by hand") {
  // Windows move by -2 and -6.
  check_trace({{"rule.name", "downpour"}}, {-2, -8, -10, -16});
  check_trace({{"rule.name", "agn"}}, {-1, -4, -5, -8});
  // Every commit but the first has staleness 1.
  check_trace({{"rule.name", "dynsgd"}}, {-2, -5, -6, -9});
  // The drifts are 0, 1, 3/2 and 4/13.
  check_trace({{"rule.name", "adag"}, {"rule.gamma", "1"}},
              {-1, -2.5, -2.5 - 4.0 / 13, -2.5 - 4.0 / 13 - 3 * 169.0 / 185});
  // Replicas at the commits: -2, -6, -3, -9.5.
  check_trace({{"rule.name", "aeasgd"}, {"rule.alpha", "0.5"}}, {-1, -3.5, -3.25, -6.375});
  // Replicas at the commits: (-2, -6), then (-3, -9) against the centre -4.
  check_trace({{"rule.name", "easgd"}, {"rule.rho", "0.5"}}, {-4, -6});
  check_trace({{"rule.name", "averaging"}}, {-4, -8});
  // The budget ends with only worker 0's replica in, at -6: worker 1 counts as the centre.
  check_trace({{"rule.name", "averaging"}, {"max-commits", "3"}}, {-4, -5});
  check_trace({{"rule.name", "sync"}, {"window", "1"}}, {-2, -4, -6, -8});
}

}  // namespace parasol::testing
