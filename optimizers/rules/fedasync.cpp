// FedAsync: Xie, Koyejo and Gupta (2019), algorithm 1, with the staleness functions of section 5.
#include <cmath>

#include "optimizers/rules/federated.hpp"

namespace parasol {
namespace {

class FedAsync final : public Rule {
 public:
  explicit FedAsync(const Settings& settings)
      : mix_(settings.real("mix")),
        power_(settings.real_or("power", 0)),
        hinge_(settings.real_or("hinge", -1)),
        mu_(settings.real("mu")) {}

  void step(WorkerHost& worker) const override { proximal_step(worker, mu_); }

  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::weights, .tensor = worker.replica().clone()};
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const auto staleness = static_cast<double>(commit.staleness);
    const double damping = hinge_ < 0 ? std::pow(staleness + 1, -power_)
                                      : 1 / (10 * std::max(0.0, staleness - hinge_) + 1);
    server.add(kernels::scaled_difference(commit.tensor, server.centre(), 1), mix_ * damping);
    return Verdict::applied;
  }

 private:
  double mix_;
  double power_;
  double hinge_;
  double mu_;
};

const RegisterRule<FedAsync> registered({
    .name = "fedasync",
    .summary = "the centre moves towards each client's weights, the less the staler they are",
    .worker = "step on g + mu (x - b); commit x; x = pull",
    .server = "c += a (x - c), where a = mix / (staleness + 1)^power",
    .source = "Xie, Koyejo and Gupta (2019), arXiv:1903.03934",
    .settings =
        {Setting::real("mix", "the share of a fresh commit").by_default(0.6).above(0).at_most(1),
         Setting::real("power", "strength of the damping").by_default(0.5).at_least(0),
         Setting::real("hinge",
                       "instead, a = mix / (10 (staleness - hinge) + 1) beyond this staleness")
             .at_least(0)
             .instead_of("power"),
         proximal_setting(0)},
    .defaults = federated_defaults(),
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
