// DASHA: Tyurin and Richtárik (2023). With batches, both gradients of a step share
// one. The paper's variance reduction for that case is no part of it.

#include "optimizers/rules/tracking.hpp"

namespace parasol {
namespace {

class Dasha final : public TrackingRule {
 public:
  explicit Dasha(const Settings& settings) : pull_(settings.real_or("a", 0)) {}

  void fit_to(const RunFacts& run) override {
    const double variance = variance_of_unbiased(run);
    if (pull_ == 0) pull_ = 1 / (1 + 2 * variance);
  }

  void step(WorkerHost& worker) const override {
    const auto [now, before] = two_gradients(worker);
    TensorStore& store = worker.store();
    if (!store.contains("estimate")) {
      store["exact"] = now;
    } else {
      store["correction"] = now.sub(before).sub_(store["estimate"].sub(before), pull_);
    }
  }

 private:
  double pull_;
};

const RegisterRule<Dasha> registered(tracking(
    {.name = "dasha",
     .summary = "like MARINA, but after the first round nothing is sent whole",
     .worker = "with g' at the last centre, commit q = Q(g - g' - a (h_i - g')); wait",
     .source = "Tyurin and Richtárik (2023), arXiv:2202.01268",
     .settings = {Setting::real("a",
                                "share of h_i's error that a step corrects; by default 1 / (1 + "
                                "twice the compression's variance)")
                      .above(0)
                      .at_most(1)},
     .gradients_per_step = 2},
    "rand-k", 0.005));

}  // namespace
}  // namespace parasol
