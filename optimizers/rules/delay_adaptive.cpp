// Delay-adaptive ASGD: Mishchenko, Bach, Even and Woodworth (2022), with the rate of their code.

#include <algorithm>

#include "optimizers/registry.hpp"
#include "optimizers/rules/damping.hpp"
#include "optimizers/rules/gradients.hpp"

namespace parasol {
namespace {

class DelayAdaptive final : public GradientRule {
 public:
  explicit DelayAdaptive(const Settings& settings) : damps_rate_(settings.text("damp") == "rate") {}

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const double workers = server.workers();
    const double factor = workers / std::max(workers, static_cast<double>(commit.staleness));
    if (damps_rate_) {
      server.damped_step(commit.tensor, factor);
    } else {
      server.optimizer_step(commit.tensor.mul(factor));
    }
    return Verdict::applied;
  }

 private:
  bool damps_rate_;
};

const RegisterRule<DelayAdaptive> registered({
    .name = "delay-adaptive",
    .summary = "asynchronous SGD, damping gradients that are staler than the number of workers",
    .worker = "commit one batch's gradient g; x = pull",
    .server = "one optimizer step on g, at lr times workers / max(workers, staleness)",
    .source = "Mishchenko, Bach, Even and Woodworth (2022), arXiv:2206.07638",
    .settings = {damp_setting()},
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
