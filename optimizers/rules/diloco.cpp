// DiLoCo: Douillard et al. (2023). The paper's inner optimizer is AdamW, over 500 steps. Our
// default is the 50 of Liu et al. (2024), which leaves a short run enough rounds for the momentum
// to act.
#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class DiLoCo final : public BarrierRule {
 public:
  explicit DiLoCo(const Settings& settings)
      : rate_(settings.real("outer-lr")), momentum_(settings.real("momentum")) {}

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    const Tensor delta = mean_delta(server, round);
    server.add(nesterov(state(server.store(), "velocity", delta), delta, momentum_), rate_);
  }

 private:
  double rate_;
  double momentum_;
};

const RegisterRule<DiLoCo> registered({
    .name = "diloco",
    .summary = "local SGD, with Nesterov's momentum on the server",
    .worker = "commit d = x - b; wait; x = pull",
    .server = "D = mean of d; v = momentum v + D; c += outer-lr (momentum v + D)",
    .source = "Douillard et al. (2023), arXiv:2311.08105",
    .settings = {outer_lr(0.7), rule_momentum(0.9)},
    .defaults = {.window = 50},
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
