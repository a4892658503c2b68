// Asynchronous distributed adaptive gradients: Hermans (2017), section 4.2, equation 4.7. The
// equation shows a norm; like the thesis' prose and code, we scale each weight by its own drift.

#include "optimizers/passes/adag_factor.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/agn.hpp"

namespace parasol {
namespace {

class Adag final : public Agn {
 public:
  explicit Adag(const Settings& settings) : gamma_(settings.real("gamma")) {}

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const auto update = kernels::damped_update(
        {.centre = server.centre(), .served = server.served(commit.worker), .delta = commit.tensor},
        gamma_);
    server.record("scale", update.mean_factor);
    server.apply(update);
    return Verdict::applied;
  }

 private:
  double gamma_;
};

const RegisterRule<Adag> registered({
    .name = "adag",
    .summary = "AGN, with each weight damped by how far the centre moved since the pull",
    .worker = "commit d = (x - b) / steps; x = pull",
    .server = "c += d / ((c - b)^2 / gamma + 1)",
    .source = "Hermans (2017), section 4.2, equation 4.7",
    .note = "dist-keras calls this rule Experimental; its ADAG is agn here.",
    .settings = {Setting::real("gamma", "squared drift at which a weight's update is halved")
                     .by_default(1e-4)
                     .above(0)},
    .metrics = {{.name = "scale", .description = "Mean factor on the commit's weights"}},
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
