// Gradient energy matching: Hermans and Louppe (2018). Each worker scales its step so that the
// centre moves as one worker with momentum would. Like the authors' code, we keep the factor from 0
// to 5: with the paper's formula alone (rule.unclipped), four workers diverge on a quadratic.

#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class Gem final : public Rule {
 public:
  explicit Gem(const Settings& settings)
      : momentum_(settings.real("momentum")),
        kappa_(settings.real("kappa")),
        clips_(!settings.flag("unclipped")),
        keep_own_(settings.flag("keep-own")) {}

  void step(WorkerHost& worker) const override {
    worker.store()["step"] = worker.gradient(worker.replica()).mul_(-worker.lr());
    worker.store()["seen"] = worker.pulled();
  }

  Payload commit(WorkerHost& worker) const override {
    const Tensor step = worker.store().extract("step").mapped();
    const Tensor drift = worker.pulled().sub(worker.store().extract("seen").mapped()).abs_();
    const Tensor& proxy = state(worker.store(), "proxy", step).mul_(momentum_).add_(step);
    const Tensor factor = proxy.abs().mul_(kappa_).sub_(drift).div_(step.abs().add_(1e-16));
    if (clips_) factor.clamp_(0, 5);
    const Tensor& delta = factor.mul_(step);
    kernels::copy(worker.replica(), worker.pulled());
    if (keep_own_) kernels::add_scaled(worker.replica(), delta, 1);
    return {.tensor = delta};
  }

  Footprint footprint(int /*workers*/) const override { return {.per_worker = 2}; }

 private:
  double momentum_;
  double kappa_;
  bool clips_;
  bool keep_own_;
};

const RegisterRule<Gem> registered({
    .name = "gem",
    .summary = "gradient energy matching: the centre moves as one worker with momentum would",
    .worker = "d = -lr g; v = momentum v + d; x = pull; commit d (kappa |v| - |x - b|) / |d|",
    .server = "c += the commit",
    .source = "Hermans and Louppe (2018), arXiv:1805.08469",
    .note = "As in the authors' code, the factor on d is kept from 0 to 5.",
    .settings = {rule_momentum(0.9),
                 Setting::real("kappa", "amplifies the velocity").by_default(1).above(0),
                 Setting::flag("unclipped", "let the factor on d leave 0 to 5, as in the paper"),
                 Setting::flag("keep-own", "add the commit to x too, as the authors' code does")},
    .exchange = Exchange::pull_then_commit,
    .takes_window = false,
    .optimizer_use = OptimizerUse::none,
});

}  // namespace
}  // namespace parasol
