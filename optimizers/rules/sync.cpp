// Synchronous data parallelism: Hermans (2017), section 2.1. The optimizer runs on the server, so
// n workers with batch b equal one worker with batch n b. Backup workers: Chen et al. (2016).
// Momentum on the workers, which robust aggregators need: Karimireddy, He and Jaggi (2021).

#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"
#include "optimizers/rules/state.hpp"
#include "optimizers/rules/weighing.hpp"

namespace parasol {
namespace {

class Sync final : public SendsGradients<BarrierRule> {
 public:
  explicit Sync(const Settings& settings)
      : backups_(settings.integer("backups")),
        by_rows_(settings.text("weigh") == "rows"),
        momentum_(settings.real_or("worker-momentum", 0)) {
    if (const auto workers = settings.integer("workers"); backups_ >= workers) {
      throw InputError("rule.backups counts among the {} workers: give fewer than that", workers);
    }
  }

  Payload commit(WorkerHost& worker) const override {
    Payload payload = SendsGradients::commit(worker);
    if (momentum_ == 0) return payload;
    Tensor& velocity = state(worker.store(), "velocity", payload.tensor);
    payload.tensor = velocity = payload.tensor.lerp(velocity, momentum_);
    return payload;
  }

  Verdict on_commit(ServerHost& /*server*/, const Commit& commit) const override {
    return backups_ > 0 && commit.staleness > 0 ? Verdict::dropped : Verdict::held;
  }

  void on_change(ServerHost& server) const override {
    // Spares most commits the count below.
    if (server.held_commits() + backups_ < server.live_workers()) return;
    int awaited = 0;
    for (int worker = 0; worker < server.workers(); ++worker) {
      if (server.is_live(worker) && !server.holds_commit_of(worker)) ++awaited;
    }
    if (awaited <= backups_) on_finish(server);
  }

  std::int64_t round_size(int workers) const override { return workers - backups_; }

  Footprint footprint(int workers) const override {
    return {.per_worker = momentum_ > 0 ? 1.0 : 0, .held_commits = static_cast<double>(workers)};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    double total = 0;
    for (const Commit& commit : round) total += weight(commit);
    Tensor mean = kernels::blank_like(server.centre()).zero_();
    for (const Commit& commit : round) {
      if (total > 0) kernels::add_scaled(mean, commit.tensor, weight(commit) / total);
    }
    server.optimizer_step(mean);
  }

 private:
  double weight(const Commit& commit) const {
    return by_rows_ ? static_cast<double>(commit.samples) : commit.labels;
  }

  std::int64_t backups_;
  bool by_rows_;
  double momentum_;
};

const RegisterRule<Sync> registered({
    .name = "sync",
    .summary = "synchronous SGD: one optimizer step on all workers' mean gradient",
    .worker = "commit one batch's gradient; wait; x = pull",
    .server = "one optimizer step on the label-weighted mean gradient, once all have committed",
    .source = "Hermans (2017), section 2.1; backup workers from Chen et al. (2016)",
    .settings = {Setting::integer("backups", "workers that a round does not wait for")
                     .by_default(0)
                     .at_least(0),
                 weigh_setting(),
                 Setting::real("worker-momentum", "each worker commits v = this v + (1 - this) g")
                     .at_least(0)
                     .below(1)},
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
