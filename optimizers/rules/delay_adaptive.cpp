// Delay-adaptive ASGD: Mishchenko, Bach, Even and Woodworth (2022), with the rate of their code.
// The factor goes on the gradient, which under SGD is the same as on the rate.

#include <algorithm>

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"

namespace parasol {
namespace {

class DelayAdaptive final : public GradientRule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const double workers = server.workers();
    const double factor = workers / std::max(workers, static_cast<double>(commit.staleness));
    server.optimizer_step(factor < 1 ? commit.tensor.mul(factor) : commit.tensor);
    return Verdict::applied;
  }
};

const RegisterRule<DelayAdaptive> registered({
    .name = "delay-adaptive",
    .summary = "asynchronous SGD, damping gradients that are staler than the number of workers",
    .worker = "commit one batch's gradient g; x = pull",
    .server = "one optimizer step on g workers / max(workers, staleness)",
    .source = "Mishchenko, Bach, Even and Woodworth (2022), arXiv:2206.07638",
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
});

}  // namespace
}  // namespace parasol
