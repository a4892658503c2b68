// Synchronous data parallelism: Hermans (2017), section 2.1. The optimizer runs on the server, so
// n workers with batch b equal one worker with batch n b.

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class Sync final : public BarrierRule {
 public:
  void step(WorkerHost& worker) const override {
    worker.store()["gradient"] = worker.gradient(worker.replica());
  }

  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::gradient, .tensor = worker.store().extract("gradient").mapped()};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    double samples = 0;
    for (const Commit& commit : round) samples += static_cast<double>(commit.samples);
    Tensor mean = kernels::blank_like(server.centre()).zero_();
    for (const Commit& commit : round) {
      kernels::add_scaled(mean, commit.tensor, static_cast<double>(commit.samples) / samples);
    }
    server.optimizer_step(mean);
  }
};

const RegisterRule<Sync> registered({
    .name = "sync",
    .summary = "synchronous SGD: one optimizer step on all workers' mean gradient",
    .worker = "commit one batch's gradient; wait; x = pull",
    .server = "one optimizer step on the sample-weighted mean gradient, once all have committed",
    .source = "Hermans (2017), section 2.1",
    .takes_window = false,
});

}  // namespace
}  // namespace parasol
