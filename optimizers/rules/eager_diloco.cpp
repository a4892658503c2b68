// Eager and delayed DiLoCo: Kale, Douillard and Donchev (2025). A round's mean travels during the
// next window, so each worker takes the outer step itself, on a centre of its own. The server
// follows the mean of those centres, and that is evaluated. The first window has a stale mean of 0,
// so one worker is DiLoCo.
//
// The centres stay round their mean only while the workers stay the same. So after any change the
// reply also holds the server's centre and velocity, and all go on from there.

#include <algorithm>
#include <utility>

#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

/// The tag of a worker's first commit.
constexpr std::int64_t joins = 1;

class EagerDiLoCo final : public BarrierRule {
 public:
  explicit EagerDiLoCo(const Settings& settings)
      : eager_(settings.flag("eager")),
        rate_(settings.real("outer-lr")),
        momentum_(settings.real("momentum")) {}

  Payload commit(WorkerHost& worker) const override {
    Payload payload = Rule::commit(worker);
    payload.delay = worker.window();
    payload.tag = std::exchange(number(worker.store(), "in_step"), 1) > 0 ? 0 : joins;
    worker.set_pulled(
        stepped(worker.store(), worker.pulled(), payload.tensor, worker.live_workers()));
    kernels::copy(worker.replica(), worker.pulled());
    return payload;
  }

  void on_pull(WorkerHost& worker) const override {
    Rule::on_pull(worker);
    number(worker.store(), "in_step") = 0;
  }

  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    worker.store()["mean"] = reply.tensor;
    if (reply.more_tensors.empty()) return;
    const Tensor& centre = reply.more_tensors.at("centre");
    worker.replica().add_(centre.sub(worker.pulled()));
    worker.set_pulled(centre);
    worker.store()["velocity"] = reply.more_tensors.at("velocity").clone();
    worker.store().erase("own");
  }

  std::optional<Payload> reply(const ServerHost& server, int /*worker*/) const override {
    const TensorStore& store = server.store();
    Payload payload{.tensor = store.at("mean")};
    if (store.at("changed").item<double>() > 0)
      payload.more_tensors = {{"centre", server.centre()},
                              {"velocity", store.at("velocity").clone()}};
    return payload;
  }

  TensorStore first_store(const ServerHost& server, int /*worker*/) const override {
    if (server.version() == 0) return {};
    return {{"mean", server.store().at("mean")}, {"velocity", server.store().at("velocity")}};
  }

  Footprint footprint(int workers) const override {
    return {.per_worker = 4, .on_server = 2, .held_commits = static_cast<double>(workers)};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    const Tensor mean = mean_delta(server, round);
    const auto workers = std::max<std::int64_t>(server.live_workers(), std::ssize(round));
    const auto size = static_cast<double>(round.size());
    const bool differs = std::exchange(number(server.store(), "size"), size) != size ||
                         std::ranges::count(round, joins, &Commit::tag) > 0;
    number(server.store(), "changed") = differs && server.version() > 0 ? 1 : 0;
    server.set_centre(stepped(server.store(), server.centre(), mean, workers));
    server.store()["mean"] = mean;
  }

 private:
  Tensor stepped(TensorStore& store, const Tensor& centre, const Tensor& delta,
                 std::int64_t workers) const {
    Tensor direction = state(store, "mean", delta);
    if (eager_) {
      // A worker that joins has no stale delta of its own, and the mean stands in.
      const Tensor stale = store.try_emplace("own", direction).first->second;
      direction = direction.add(delta.sub(stale), 1 / static_cast<double>(workers));
      store["own"] = delta;
    }
    const Tensor step = nesterov(state(store, "velocity", delta), direction, momentum_);
    return kernels::scaled_sum(centre, step, rate_);
  }

  bool eager_;
  double rate_;
  double momentum_;
};

const RegisterRule<EagerDiLoCo> registered({
    .name = "eager-diloco",
    .summary = "DiLoCo whose exchange takes a whole window, during which workers train",
    .worker = "commit d = x - b; DiLoCo's outer step on b, with D' + (d - d') / n; x = b",
    .server = "D = mean of d, which workers use a round later as D'; c = mean of their b",
    .source = "Kale, Douillard and Donchev (2025), arXiv:2502.12996",
    .settings =
        {Setting::flag("eager", "if false, step on D' alone; by default true").by_default(true),
         outer_lr(0.4), rule_momentum(0.9)},
    .compression_use = CompressionUse::none,
    .defaults = {.window = 30},
    .needs_whole_vector = "it has replies of its own",
});

}  // namespace
}  // namespace parasol
