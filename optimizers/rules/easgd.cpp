// Synchronous elastic averaging: Zhang, Choromanska and LeCun (2015). By default the elastic term
// acts once per window, as in the pseudo-code of Hermans (2017), section 2.2.2. The thesis' figures
// need it at every step, with only the window's last term sent to the centre.

#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/elastic.hpp"

namespace parasol {
namespace {

class Easgd final : public Elastic<BarrierRule> {
 public:
  explicit Easgd(const Settings& settings)
      : Elastic(settings),
        every_step_(settings.flag("every-step")),
        early_stop_(settings.flag("early-stop")) {
    if (early_stop_ && !every_step_)
      throw InputError("rule.early-stop needs rule.every-step: add it");
  }

  bool may_end_windows() const override { return early_stop_; }

  void step(WorkerHost& worker) const override {
    if (!every_step_) {
      Rule::step(worker);
      return;
    }
    const Tensor elastic = worker.store()["elastic"] =
        kernels::scaled_difference(worker.replica(), worker.pulled(), alpha(worker));
    const Tensor before = early_stop_ ? worker.replica().clone() : Tensor();
    Rule::step(worker);
    // Equation 2.10: the gradient's step and the elastic term have come to balance.
    if (early_stop_ &&
        kernels::distance(worker.replica(), before) - kernels::norm(elastic) < worker.lr()) {
      worker.end_window();
    }
    kernels::add_scaled(worker.replica(), elastic, -1);
  }

  Payload commit(WorkerHost& worker) const override {
    if (!every_step_) return Elastic::commit(worker);
    return {.tensor = worker.store().extract("elastic").mapped()};
  }

  Footprint footprint(int workers) const override {
    return {.per_worker = every_step_ ? 1.0 : 0, .held_commits = static_cast<double>(workers)};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    Tensor centre = server.centre().clone();
    for (const Commit& commit : round) kernels::add_scaled(centre, commit.tensor, 1);
    server.set_centre(centre);
  }

 private:
  bool every_step_;
  bool early_stop_;
};

const RegisterRule<Easgd> registered({
    .name = "easgd",
    .summary = "synchronous elastic averaging: the centre moves once all have committed",
    .worker = "e = alpha (x - b); x -= e; commit e; wait; b = pull",
    .server = "c += sum of e, once all have committed",
    .source = "Zhang, Choromanska and LeCun (2015); Hermans (2017), section 2.2.2",
    .settings = elastic_settings(
        {Setting::flag("every-step", "apply e at every local step, and commit the last"),
         Setting::flag("early-stop", "end a window once a step's norm is within lr of e's")}),
});

}  // namespace
}  // namespace parasol
