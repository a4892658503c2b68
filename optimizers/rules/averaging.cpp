// Model averaging: Hermans (2017), section 2.2.1. Every replica counts the same, however many
// samples its window had. If the budget ends inside a round, a worker that has not committed counts
// as the centre, or a single replica could become the result.

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class Averaging final : public BarrierRule {
 public:
  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::weights, .tensor = worker.replica().clone()};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    Tensor sum = kernels::blank_like(server.centre()).zero_();
    int missing = server.live_workers();
    for (const Commit& commit : round) {
      kernels::add_scaled(sum, commit.tensor, 1);
      if (server.is_live(commit.worker)) --missing;
    }
    if (missing > 0) kernels::add_scaled(sum, server.centre(), missing);
    server.set_centre(sum.div_(static_cast<double>(round.size()) + missing));
  }
};

const RegisterRule<Averaging> registered({
    .name = "averaging",
    .summary = "model averaging: all replicas restart from their mean after each window",
    .worker = "commit x; wait; x = pull",
    .server = "c = mean of x, once all have committed",
    .source = "Hermans (2017), section 2.2.1",
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
