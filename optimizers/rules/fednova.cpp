// FedNova: Wang et al. (2020), equation 6. A client's a is how far a constant gradient of 1 would
// have moved it. That is the paper's norm times the rate, and also holds under a schedule.
#include "optimizers/input_error.hpp"
#include "optimizers/rules/federated.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class FedNova final : public BarrierRule {
 public:
  void fit_to(const RunFacts& run) override {
    if (run.optimizer != "sgd" || !run.resets_optimizer) {
      throw InputError(
          "rule fednova knows the length of a window only under sgd with fresh moments: remove "
          "optimizer and optimizer.reset, or a task's own optimizer");
    }
    momentum_ = run.optimizer_settings.real("momentum");
    intake_ = 1 - run.optimizer_settings.real("dampening");
    nesterov_ = run.optimizer_settings.flag("nesterov");
  }

  void step(WorkerHost& worker) const override {
    double& velocity = number(worker.store(), "velocity");
    // PyTorch damps neither a first gradient nor one without momentum.
    velocity = worker.steps() == 0 || momentum_ == 0 ? 1 : momentum_ * velocity + intake_;
    number(worker.store(), "a") += worker.lr() * (nesterov_ ? 1 + momentum_ * velocity : velocity);
    worker.descend();
  }

  Payload commit(WorkerHost& worker) const override {
    Payload payload = Rule::commit(worker);
    payload.scalars["a"] = number(worker.store(), "a");
    worker.store().clear();
    return payload;
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    const double examples = examples_in(server, round);
    Tensor direction = kernels::blank_like(server.centre()).zero_();
    double length = 0;
    for (const Commit& commit : round) {
      const double share = static_cast<double>(commit.examples) / examples;
      const double a = commit.scalars.at("a");
      length += share * a;
      if (a > 0) kernels::add_scaled(direction, commit.tensor, share / a);
    }
    server.add(direction, length);
  }

 private:
  double momentum_ = 0;
  double intake_ = 1;
  bool nesterov_ = false;
};

const RegisterRule<FedNova> registered({
    .name = "fednova",
    .summary = "fedavg in which a client gains no weight by taking more steps",
    .worker =
        "commit d = x - b, and a, the distance that gradients of 1 would give; wait; x = pull",
    .server = "with shares p of the examples: c += (sum of p a) (sum of p d / a)",
    .source = "Wang et al. (2020), arXiv:2007.07481",
    .takes_aggregator = false,
    .defaults = federated_defaults(),
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
