// Federated averaging: McMahan et al. (2017), algorithm 1. With momentum on the server it is
// FedAvgM (Hsu, Qi and Brown, 2019), and with a proximal term FedProx (Li et al., 2020).
#include "optimizers/rules/federated.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class FedAvg final : public BarrierRule {
 public:
  explicit FedAvg(const Settings& settings)
      : rate_(settings.real("outer-lr")),
        momentum_(settings.real_or("momentum", 0)),
        mu_(settings.real_or("mu", 0)) {}

  void step(WorkerHost& worker) const override { proximal_step(worker, mu_); }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    const Tensor delta = weighted_delta(server, round);
    if (momentum_ == 0) return server.add(delta, rate_);
    server.add(state(server.store(), "velocity", delta).mul_(momentum_).add_(delta), rate_);
  }

 private:
  double rate_;
  double momentum_;
  double mu_;
};

const RegisterRule<FedAvg> plain({
    .name = "fedavg",
    .summary = "federated averaging: the mean of the replicas, weighted by their examples",
    .worker = "commit d = x - b; wait; x = pull",
    .server = "D = (sum of examples d) / (sum of examples); v = momentum v + D; c += outer-lr v",
    .source = "McMahan et al. (2017), arXiv:1602.05629",
    .settings = {outer_lr(1), rule_momentum(0)},
    .defaults = federated_defaults(),
    .takes_clients = true,
    .by_server_optimizer =
        {{"sgd", "fedavg"}, {"momentum", "fedavgm"}, {"adam", "fedadam"}, {"yogi", "fedyogi"}},
});

const RegisterRule<FedAvg> with_momentum({
    .name = "fedavgm",
    .summary = "fedavg with momentum on the server",
    .worker = "commit d = x - b; wait; x = pull",
    .server = "D = (sum of examples d) / (sum of examples); v = momentum v + D; c += outer-lr v",
    .source = "Hsu, Qi and Brown (2019), arXiv:1909.06335",
    .settings = {outer_lr(1), rule_momentum(0.9)},
    .defaults = federated_defaults(),
    .takes_clients = true,
});

const RegisterRule<FedAvg> proximal({
    .name = "fedprox",
    .summary = "fedavg whose local steps are pulled towards the centre",
    .worker = "step on g + mu (x - b); commit d = x - b; wait; x = pull",
    .server = "c += outer-lr (sum of examples d) / (sum of examples)",
    .source = "Li et al. (2020), arXiv:1812.06127",
    .settings = {proximal_setting(0.01), outer_lr(1)},
    .defaults = federated_defaults(),
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
