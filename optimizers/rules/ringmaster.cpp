// Ringmaster ASGD: Maranjyan, Tyurin and Richtarik (2025), algorithm 4, or with rule.restart
// algorithm 5.

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"

namespace parasol {
namespace {

class Ringmaster final : public GradientRule {
 public:
  explicit Ringmaster(const Settings& settings)
      : threshold_(settings.integer(settings.has("threshold") ? "threshold" : "workers")),
        restart_(settings.flag("restart")) {}

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    if (commit.staleness >= threshold_) return Verdict::dropped;
    server.optimizer_step(commit.tensor);
    for (int worker = 0; restart_ && worker < server.workers(); ++worker) {
      if (worker != commit.worker && server.staleness_of(worker) >= threshold_) {
        server.restart(worker);
      }
    }
    return Verdict::applied;
  }

 private:
  std::int64_t threshold_;
  bool restart_;
};

const RegisterRule<Ringmaster> registered({
    .name = "ringmaster",
    .summary = "asynchronous SGD that drops gradients once they are too stale",
    .worker = "commit one batch's gradient g; x = pull",
    .server = "one optimizer step on g if staleness < threshold; otherwise drop it",
    .source = "Maranjyan, Tyurin and Richtarik (2025), arXiv:2501.16168",
    .settings = {Setting::integer("threshold", "the least staleness to drop; by default workers")
                     .at_least(1),
                 Setting::flag("restart", "stop a worker as soon as it is that stale")},
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
});

}  // namespace
}  // namespace parasol
