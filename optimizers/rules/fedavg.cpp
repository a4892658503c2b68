// Federated averaging: McMahan et al. (2017), algorithm 1, with every client in every round. A
// client counts by the size of its data. If the budget ends inside a round, one that has not
// committed counts as not having moved.
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class FedAvg final : public BarrierRule {
 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    Tensor sum = kernels::blank_like(server.centre()).zero_();
    std::int64_t examples = 0;
    std::vector<bool> committed(static_cast<std::size_t>(server.workers()));
    for (const Commit& commit : round) {
      kernels::add_scaled(sum, commit.tensor, static_cast<double>(commit.examples));
      examples += commit.examples;
      committed[static_cast<std::size_t>(commit.worker)] = true;
    }
    for (int worker = 0; worker < server.workers(); ++worker) {
      if (server.is_live(worker) && !committed[static_cast<std::size_t>(worker)])
        examples += server.examples_of(worker);
    }
    server.add(sum, 1 / static_cast<double>(examples));
  }
};

const RegisterRule<FedAvg> registered({
    .name = "fedavg",
    .summary = "federated averaging: the mean of the replicas, weighted by their workers' examples",
    .worker = "commit d = x - b; wait; x = pull",
    .server = "c += (sum of examples d) / (sum of examples), once all have committed",
    .source = "McMahan et al. (2017), arXiv:1602.05629",
    .defaults = {.optimizer = "sgd", .window = RuleDefaults::local_epoch, .reset = true, .lr = 0.1},
});

}  // namespace
}  // namespace parasol
