// Slow momentum: Wang, Tantia, Ballas and Rabbat (2019). At a constant rate it is BMUF (Chen and
// Huo, 2016). The paper's rate is constant within a window; under a schedule we take its mean,
// since the rate at the start of a warm-up would blow the velocity up.

#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class SlowMo final : public BarrierRule {
 public:
  explicit SlowMo(const Settings& settings)
      : rate_(settings.real("outer-lr")), momentum_(settings.real("momentum")) {}

  void step(WorkerHost& worker) const override {
    number(worker.store(), "rates") += worker.lr();
    Rule::step(worker);
  }

  Payload commit(WorkerHost& worker) const override {
    Payload payload = Rule::commit(worker);
    payload.scalars["lr"] = number(worker.store(), "rates") / static_cast<double>(worker.steps());
    worker.store().clear();
    return payload;
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    double lr = 0;
    for (const Commit& commit : round) lr += commit.scalars.at("lr");
    lr /= static_cast<double>(round.size());
    Tensor& velocity = state(server.store(), "velocity", server.centre()).mul_(momentum_);
    if (lr > 0) kernels::add_scaled(velocity, mean_delta(server, round), 1 / lr);
    server.add(velocity, rate_ * lr);
  }

 private:
  double rate_;
  double momentum_;
};

const RegisterRule<SlowMo> registered({
    .name = "slowmo",
    .summary = "local SGD, with heavy-ball momentum on the server",
    .worker = "commit d = x - b; wait; x = pull",
    .server = "v = momentum v + (mean of d) / lr; c += outer-lr lr v, once all have committed",
    .source = "Wang, Tantia, Ballas and Rabbat (2019), arXiv:1910.00643",
    .settings = {outer_lr(1), rule_momentum(0.5)},
    // As in the authors' code in FairScale.
    .defaults = {.window = 48},
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
