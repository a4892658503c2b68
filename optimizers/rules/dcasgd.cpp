// Delay-compensated ASGD: Zheng et al. (2017). The squared gradient stands in for the Hessian's
// diagonal in a first-order correction. With rule.decay it is the paper's adaptive variant.
// The correction is sized for SGD's steps: beside Adam's it vanishes.

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class DcAsgd final : public GradientRule {
 public:
  explicit DcAsgd(const Settings& settings)
      : lambda_(settings.real("lambda")),
        adaptive_(settings.has("decay")),
        decay_(settings.real_or("decay", 0)) {}

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const Tensor& gradient = commit.tensor;
    const Tensor correction =
        kernels::scaled_difference(server.centre(), server.served(commit.worker), lambda_);
    correction.mul_(gradient).mul_(gradient);
    if (adaptive_) {
      const Tensor& square = state(server.store(), of_worker("square", commit.worker), gradient);
      square.mul_(decay_).addcmul_(gradient, gradient, 1 - decay_);
      correction.div_(square.add(1e-7).sqrt_());
    }
    server.optimizer_step(correction.add_(gradient));
    return Verdict::applied;
  }

  Footprint footprint(int workers) const override {
    return {.on_server = adaptive_ ? workers : 0.0};
  }

 private:
  double lambda_;
  bool adaptive_;
  double decay_;
};

const RegisterRule<DcAsgd> registered({
    .name = "dcasgd",
    .summary = "asynchronous SGD, with each gradient corrected for the centre's drift",
    .worker = "commit one batch's gradient g; x = pull",
    .server = "one optimizer step on g + lambda g g (c - b)",
    .source = "Zheng et al. (2017), arXiv:1609.08326",
    .settings = {Setting::real("lambda", "strength of the correction").by_default(0.04).at_least(0),
                 Setting::real("decay",
                               "divides lambda by the root of a running mean of g g with this "
                               "decay; try 0.95 with lambda 2")
                     .at_least(0)
                     .below(1)},
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
    .defaults = {.optimizer = "sgd", .lr = 0.05},
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
