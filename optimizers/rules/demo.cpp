// DeMo: Peng, Quesnelle and Kingma (2024), with the sign step of their experiments. A
// tensor of more than two axes counts as a matrix with a row for each output.

#include "optimizers/rules/all_gather.hpp"

namespace parasol {
namespace {

class DeMo final : public AllGatherRule {
 public:
  using AllGatherRule::AllGatherRule;

  void fit_to(const RunFacts& run) override {
    set_format({run.layers,
                {.side = settings().integer("chunk"),
                 .keep = settings().integer("keep"),
                 .transforms = true}});
  }

  void step(WorkerHost& worker) const override {
    const Tensor gradient = worker.gradient(worker.replica());
    state(worker.store(), "error", gradient)
        .mul_(settings().real("momentum"))
        .add_(gradient, worker.lr());
  }

  Payload commit(WorkerHost& worker) const override {
    return take_largest(worker.store()["error"]);
  }

 protected:
  double rate(const ServerHost& server, const std::vector<Commit>& /*round*/) const override {
    return server.lr();
  }

  Tensor stepped(const Tensor& centre, const Tensor& merged, double rate) const override {
    return centre.mul(1 - rate * settings().real("decay")).sub_(merged.sign(), rate);
  }
};

const RegisterRule<DeMo> registered({
    .name = "demo",
    .summary = "workers keep their momentum apart, and share only its largest frequencies",
    .worker = "m = momentum m + lr g; commit q = top-k of each chunk's DCT; m -= IDCT(q); wait",
    .server = "all get every q; c = (1 - lr decay) c - lr sign(IDCT(their mean))",
    .source = "Peng, Quesnelle and Kingma (2024), arXiv:2411.19870",
    .settings = {Setting::real("momentum", "decay of m").by_default(0.999).at_least(0).at_most(1),
                 Setting::integer("keep", "values per chunk").by_default(32).at_least(1),
                 AllGatherRule::chunk_setting(), AllGatherRule::merge_setting("senders"),
                 Setting::real("decay", "decoupled weight decay").by_default(0).at_least(0)},
    .takes_window = false,
    .optimizer_use = OptimizerUse::none,
    .compression_use = CompressionUse::none,
    .needs_whole_vector = "it cuts each tensor into chunks",
});

}  // namespace
}  // namespace parasol
