// Asynchronous elastic averaging with momentum: Zhang, Choromanska and LeCun (2015), algorithm 2.
// Unlike under aeasgd, the step after an exchange takes its gradient as if the replica had not yet
// made the elastic move.

#include "optimizers/registry.hpp"
#include "optimizers/rules/elastic.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class Eamsgd final : public Rule {
 public:
  explicit Eamsgd(const Settings& settings)
      : alpha_(alpha_of(settings)), momentum_(settings.real("momentum")) {}

  void on_pull(WorkerHost& /*worker*/) const override {}

  void step(WorkerHost& worker) const override {
    Tensor& velocity = state(worker.store(), "velocity", worker.replica()).mul_(momentum_);
    const auto unmoved = worker.store().extract("unmoved");
    const Tensor ahead =
        kernels::scaled_sum(unmoved ? unmoved.mapped() : worker.replica(), velocity, 1);
    kernels::add_scaled(velocity, worker.gradient(ahead), -worker.lr());
    kernels::add_scaled(worker.replica(), velocity, 1);
  }

  Payload commit(WorkerHost& worker) const override {
    worker.store()["unmoved"] = worker.replica().clone();
    return {.tensor = kernels::pull_towards(worker.replica(), worker.pulled(), alpha_)};
  }

  Footprint footprint(int /*workers*/) const override { return {.per_worker = 2}; }

 private:
  double alpha_;
  double momentum_;
};

const RegisterRule<Eamsgd> registered({
    .name = "eamsgd",
    .summary = "asynchronous elastic averaging, with Nesterov's momentum on the workers",
    .worker = "each step v = momentum v - lr g(x + momentum v), x += v; then as aeasgd",
    .server = "c += e",
    .source = "Zhang, Choromanska and LeCun (2015), arXiv:1412.6651",
    .settings = {alpha_setting(), rule_momentum(0.99)},
    .exchange = Exchange::pull_then_commit,
    .optimizer_use = OptimizerUse::none,
});

}  // namespace
}  // namespace parasol
