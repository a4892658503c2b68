// Model averaging: Hermans (2017), section 2.2.1. Every replica counts the same, however many
// samples its window had.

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
    for (const Commit& commit : round) kernels::add_scaled(sum, commit.tensor, 1);
    server.set_centre(sum.div_(static_cast<double>(round.size())));
  }
};

const RegisterRule<Averaging> registered({
    .name = "averaging",
    .summary = "model averaging: all replicas restart from their mean after each window",
    .worker = "commit x; wait; x = pull",
    .server = "c = mean of x, once all have committed",
    .source = "Hermans (2017), section 2.2.1",
});

}  // namespace
}  // namespace parasol
