// A plug-in as it was written for the first release: a rule, a peer, a problem and a model. Every
// later version must build it unchanged.

#include <cmath>

#include <ATen/ops/zeros.h>

#include "experiments/plugins/plugin.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/buffered.hpp"
#include "optimizers/rules/gradients.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

/// Overrides every hook, so that a changed signature fails to build.
class Damped final : public Rule {
 public:
  explicit Damped(const Settings& settings) : power_(settings.real("power")) {}

  void on_pull(WorkerHost& worker) const override { worker.replica().copy_(worker.pulled()); }
  void step(WorkerHost& worker) const override {
    worker.optimizer_step(worker.gradient(worker.replica()));
  }
  bool may_end_windows() const override { return false; }
  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::delta, .tensor = worker.replica().sub(worker.pulled())};
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const double share = std::pow(static_cast<double>(commit.staleness + 1), -power_);
    server.record("share", share);
    server.add(commit.tensor, share);
    return Verdict::applied;
  }
  void on_change(ServerHost& /*server*/) const override {}
  void on_finish(ServerHost& /*server*/) const override {}
  bool may_read(const ServerHost& /*server*/, int /*worker*/) const override { return true; }
  Tensor read(const ServerHost& server, int /*worker*/) const override { return server.centre(); }
  std::vector<Tensor> members(const ServerHost& /*server*/) const override { return {}; }

 private:
  double power_;
};

const RegisterRule<Damped> damped({
    .name = "old-damped",
    .summary = "DOWNPOUR, damped by a power of the staleness",
    .worker = "commit d = x - b; x = pull",
    .server = "c += d / (staleness + 1)^power",
    .source = "unpublished",
    .settings = {Setting::real("power", "strength of the damping").by_default(0.5).at_least(0)},
    .metrics = {{.name = "share", .description = "The factor on the commit"}},
});

class Rounds final : public BarrierRule {
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    Tensor centre = server.centre();
    for (const Commit& commit : round) {
      centre = centre.add(commit.tensor, 1 / static_cast<double>(round.size()));
    }
    server.set_centre(centre);
  }
};

const RegisterRule<Rounds> rounds({
    .name = "old-rounds",
    .summary = "local SGD",
    .worker = "commit d = x - b; x = pull",
    .server = "c += mean d",
    .source = "unpublished",
});

class Ring final : public Peer {
 public:
  void check(int workers) const override {
    if (workers < 2) throw InputError("a ring needs 2 workers, not {}: add some", workers);
  }
  void on_gradient(PeerHost& peer) const override {
    peer.optimizer_step(peer.gradient(), peer.samples() * peer.workers());
    peer.send((peer.worker() + 1) % peer.workers(), {.tensor = peer.replica()});
    peer.end_step();
  }
  bool accepts(const PeerHost& /*peer*/, int /*from*/, const Letter& /*letter*/) const override {
    return true;
  }
  void on_letter(PeerHost& peer, int /*from*/, const Letter& letter) const override {
    peer.set_replica(peer.replica().add(letter.tensor).div(2));
  }
};

const RegisterRule<Ring> ring({
    .name = "old-ring",
    .summary = "each peer steps, and then draws the next on a ring halfway towards itself",
    .worker = "an optimizer step; send x to the next peer; on receiving y, x = (x + y) / 2",
    .server = "none",
    .source = "unpublished",
});

double parabola(TestFunction::Point x, std::span<double> gradient) {
  gradient[0] = x[0];
  return x[0] * x[0] / 2;
}

const RegisterProblem problem(
    {.name = "old-bowl", .start = {1}, .dimension = 1, .value = parabola});

/// One weight, drawn towards 1 by each of 8 examples.
class Constant final : public Objective {
 public:
  const ObjectiveInfo& info() const override { return info_; }
  Tensor initial_weights() const override { return at::zeros({1}); }
  Score gradient(const Tensor& weights, const Batch& /*batch*/, Tensor& gradient) const override {
    gradient.copy_(weights.sub(1));
    return {.loss = evaluate(weights).front()};
  }
  std::vector<double> evaluate(const Tensor& weights) const override {
    return {std::pow(kernels::norm(weights.sub(1)), 2) / 2};
  }

 private:
  ObjectiveInfo info_{
      .parameters = 1, .examples = 8, .metrics = {{.name = "test_loss", .description = "Of all"}}};
};

const RegisterModel model({.name = "old-constant", .make = [](const ModelRequest& /*request*/) {
                             return std::make_unique<Constant>();
                           }});

}  // namespace
}  // namespace parasol
