// MARINA: Gorbunov, Burlachenko, Li and Richtárik (2021). With batches, both gradients
// of a step share one, and a whole gradient is that of one batch too.

#include "optimizers/rules/tracking.hpp"

namespace parasol {
namespace {

class Marina final : public TrackingRule {
 public:
  explicit Marina(const Settings& settings) : chance_(settings.real_or("chance", 0)) {}

  void fit_to(const RunFacts& run) override {
    const double variance = variance_of_unbiased(run);
    if (chance_ == 0) chance_ = 1 / (1 + variance);
  }

  void step(WorkerHost& worker) const override {
    const auto [now, before] = two_gradients(worker);
    if (!worker.store().contains("estimate") ||
        worker.shared_random(worker.version()).uniform(0) < chance_) {
      worker.store()["exact"] = now;
    } else {
      worker.store()["correction"] = kernels::scaled_difference(now, before, 1);
    }
  }

 private:
  double chance_;
};

const RegisterRule<Marina> registered(tracking(
    {.name = "marina",
     .summary = "workers send compressed changes of their gradients, and at times whole ones",
     .worker =
         "on a coin that all share, commit g; otherwise q = Q(g - g at the last centre); wait",
     .source = "Gorbunov, Burlachenko, Li and Richtárik (2021), arXiv:2102.07845",
     .settings = {Setting::real("chance",
                                "of a round of whole gradients; by default 1 / (1 + the "
                                "compression's variance)")
                      .above(0)
                      .at_most(1)},
     .gradients_per_step = 2},
    "rand-k", 0.005));

}  // namespace
}  // namespace parasol
