// DANA: Hakimi et al. (2019). DANA-Zero keeps each worker's velocity on the server, and serves the
// point where they will together take the centre. Under DANA-Slim the workers keep them, and the
// centre is itself that point.

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/running_sum.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class Dana final : public GradientRule {
 public:
  explicit Dana(const Settings& settings)
      : momentum_(settings.real("momentum")), slim_(settings.flag("slim")) {}

  Payload commit(WorkerHost& worker) const override {
    Payload payload = GradientRule::commit(worker);
    if (!slim_) return payload;
    Tensor& gradient = payload.tensor;
    const Tensor& velocity = state(worker.store(), "velocity", gradient);
    kernels::add_scaled(gradient, velocity.mul_(momentum_).add_(gradient), momentum_);
    return payload;
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    if (slim_) {
      server.add(commit.tensor, -server.lr());
      return Verdict::applied;
    }
    const Tensor& last = state(server.store(), of_worker("velocity", commit.worker), commit.tensor);
    const Tensor velocity = last.mul(momentum_).add_(commit.tensor);
    set_summand(server, "velocity", commit.worker, velocity);
    server.add(velocity, -server.lr());
    return Verdict::applied;
  }

  Tensor read(const ServerHost& server, int /*worker*/) const override {
    if (server.store().empty()) return server.centre();
    return kernels::scaled_sum(server.centre(), sum_over_workers(server, "velocity"),
                               -server.lr() * momentum_);
  }

  Footprint footprint(int workers) const override {
    return {.per_worker = slim_ ? 1.0 : 0, .on_server = slim_ ? 0.0 : workers + 1};
  }

 private:
  double momentum_;
  bool slim_;
};

const RegisterRule<Dana> registered({
    .name = "dana",
    .summary = "asynchronous momentum, with gradients taken where the centre is heading",
    .worker = "commit one batch's gradient g; x = pull",
    .server = "v[i] = momentum v[i] + g; c -= lr v[i]; a pull gets c - lr momentum (sum of v)",
    .source = "Hakimi et al. (2019), arXiv:1907.11612",
    .settings = {rule_momentum(0.9),
                 Setting::flag("slim", "workers keep v, and commit momentum v + g to plain SGD")},
    .takes_window = false,
    .optimizer_use = OptimizerUse::none,
});

}  // namespace
}  // namespace parasol
