// Delayed Nesterov, for asynchronous DiLoCo: Liu et al. (2024). Every commit moves the centre, but
// the velocity changes once per buffer. The paper's windows that follow a worker's speed (DyLU) are
// no part of it.

#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class DelayedNesterov final : public Rule {
 public:
  explicit DelayedNesterov(const Settings& settings)
      : size_(settings.integer(settings.has("buffer") ? "buffer" : "workers")),
        rate_(settings.real("outer-lr")),
        momentum_(settings.real("momentum")),
        activation_(settings.real("activation")) {
    if (activation_ > 1 / static_cast<double>(size_)) {
      throw InputError("with a buffer of {0}, rule.activation cannot exceed 1/{0}: lower it",
                       size_);
    }
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const auto size = static_cast<double>(size_);
    const Tensor share = commit.tensor.div(size);
    const Tensor& gathered = state(server.store(), "gathered", share).add_(share);
    const Tensor& velocity = state(server.store(), "velocity", share);
    double portion = activation_;
    if ((server.version() + 1) % size_ == 0) {
      velocity.mul_(momentum_).add_(gathered);
      gathered.zero_();
      portion += 1 - activation_ * size;
    }
    server.add(kernels::scaled_sum(share, velocity, portion * momentum_), rate_);
    return Verdict::applied;
  }

  Footprint footprint(int /*workers*/) const override { return {.on_server = 2}; }

 private:
  std::int64_t size_;
  double rate_;
  double momentum_;
  double activation_;
};

const RegisterRule<DelayedNesterov> registered({
    .name = "delayed-nesterov",
    .summary = "asynchronous DiLoCo, whose momentum acts once per buffer of commits",
    .worker = "commit d = x - b; x = pull",
    .server = "c += outer-lr d / buffer; per buffer v = momentum v + mean of d, and c += outer-lr "
              "momentum v",
    .source = "Liu et al. (2024), arXiv:2401.09135",
    .settings =
        {Setting::integer("buffer", "commits per change of v; by default workers").at_least(1),
         outer_lr(0.7), rule_momentum(0.9),
         Setting::real("activation", "share of the momentum step that each commit takes")
             .by_default(0)
             .at_least(0)},
    .defaults = {.window = 50, .reset = true},
});

}  // namespace
}  // namespace parasol
