// Hogwild: Niu et al. (2011). Workers write their steps into shared weights, and read those, one
// block after another and without a lock. Each access is an input of the server, so accesses
// interleave, and their order is logged. An addition to a block is atomic, as in the paper.

#include <algorithm>
#include <utility>

#include "optimizers/registry.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class Hogwild final : public Rule {
 public:
  explicit Hogwild(const Settings& settings)
      : blocks_(settings.integer("blocks")), share_(settings.real("access")) {}

  void fit_to(const RunFacts& run) override { blocks_ = std::min(blocks_, run.layers.weights()); }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    TensorStore& store = server.store();
    if (!store.contains("shared")) store["shared"] = server.centre().clone();
    store[of_worker("delta", commit.worker)] = commit.tensor;
    server.record("versions_read", std::max(1.0, own(server, "versions", commit.worker)));
    own(server, "versions", commit.worker) = own(server, "next", commit.worker) = 0;
    own(server, "pause", commit.worker) = share_ * commit.seconds / static_cast<double>(blocks_);
    on_timer(server, commit.worker);
    return Verdict::applied;
  }

  void on_timer(ServerHost& server, std::int64_t tag) const override {
    const auto worker = static_cast<int>(tag);
    access(server, worker);
    number(server.store(), "accessed") = 1;
    if (!may_read(server, worker)) return server.set_timer(own(server, "pause", worker), worker);
    server.wake(worker);
    if (!server.is_live(worker)) forget_read(server, worker);
  }

  void on_change(ServerHost& server) const override {
    // Any other change is a worker's coming or going.
    if (server.store().erase("accessed") > 0) return;
    for (int worker = 0; worker < server.workers(); ++worker) {
      if (!server.is_live(worker) && may_read(server, worker)) forget_read(server, worker);
    }
  }

  bool wakes_readers() const override { return true; }

  void on_finish(ServerHost& server) const override {
    for (int worker = 0; worker < server.workers(); ++worker) {
      while (!may_read(server, worker)) access(server, worker);
    }
  }

  bool may_read(const ServerHost& server, int worker) const override {
    return !server.store().contains(of_worker("delta", worker));
  }

  Tensor read(const ServerHost& server, int worker) const override {
    const auto found = server.store().find(of_worker("read", worker));
    return found != server.store().end() ? found->second : server.centre();
  }

  Footprint footprint(int workers) const override { return {.on_server = 1 + 2.0 * workers}; }

 private:
  static double& own(ServerHost& server, const char* name, int worker) {
    return numbers(server.store(), name, server.workers())[worker];
  }

  /// Or a worker that returns would begin from what it read before it left.
  static void forget_read(ServerHost& server, int worker) {
    server.store().erase(of_worker("read", worker));
  }

  /// A worker writes all blocks, and then reads all.
  void access(ServerHost& server, int worker) const {
    TensorStore& store = server.store();
    const Tensor& shared = store.at("shared");
    const auto next = static_cast<std::int64_t>(own(server, "next", worker)++);
    const std::int64_t first = shared.numel() * (next % blocks_) / blocks_;
    const WeightRange block{first, shared.numel() * (next % blocks_ + 1) / blocks_ - first};
    double& writes = numbers(store, "writes", static_cast<int>(blocks_))[next % blocks_];
    if (next < blocks_) {
      block.of(shared).add_(block.of(store.at(of_worker("delta", worker))));
      ++writes;
      if (next == blocks_ - 1) server.set_centre(shared.clone());
      return;
    }
    Tensor& read = store[of_worker("read", worker)];
    if (next == blocks_) read = kernels::blank_like(shared).zero_();
    block.of(read).copy_(block.of(shared));
    if (std::exchange(own(server, "seen", worker), writes) != writes || next == blocks_)
      ++own(server, "versions", worker);
    if (next == 2 * blocks_ - 1) store.erase(of_worker("delta", worker));
  }

  std::int64_t blocks_;
  double share_;
};

const RegisterRule<Hogwild> registered({
    .name = "hogwild",
    .summary = "workers write and read shared weights block by block, without a lock",
    .worker = "d = x - b; for each block in turn, c += d; for each block in turn, x = c",
    .server = "none but the shared weights c; a version is a commit whose last block is written",
    .source = "Niu, Recht, Ré and Wright (2011), arXiv:1106.5730",
    .settings = {Setting::integer("blocks", "that the weights are cut into")
                     .by_default(8)
                     .at_least(1)
                     .at_most(256),
                 Setting::real("access",
                               "time to write all blocks, and again to read them, as a "
                               "share of the worker's last window")
                     .by_default(0.1)
                     .at_least(0)
                     .at_most(100)},
    .metrics = {{.name = "versions_read",
                 .description =
                     "Runs of blocks with equally many writes, in the read before the commit"}},
    .needs_whole_vector = "it cuts the weights into blocks itself",
});

}  // namespace
}  // namespace parasol
