// Streaming DiLoCo: Douillard et al. (2025), algorithm 2. Each round takes DiLoCo's outer step on
// one fragment, whose exchange goes on while the workers train. One exchange is under way at a
// time.

#include <algorithm>

#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class StreamingDiLoCo final : public BarrierRule {
 public:
  explicit StreamingDiLoCo(Settings settings) : settings_(std::move(settings)) {}

  void fit_to(const RunFacts& run) override {
    count_ = settings_.has("fragments")
                 ? settings_.integer("fragments")
                 : std::min({std::int64_t{4}, run.window, run.layers.weights()});
    fragments_ = run.layers.fragments(count_, settings_.text("pattern") == "strided");
    if (count_ * std::max<std::int64_t>(settings_.integer("delay"), 1) > run.window) {
      throw InputError("{} fragments with rule.delay {} do not fit a window of {}: lengthen it",
                       count_, settings_.integer("delay"), run.window);
    }
  }

  std::int64_t window(WorkerHost& worker) const override {
    const std::int64_t next = worker.step() * count_ / worker.window() + 1;
    return (next * worker.window() + count_ - 1) / count_ - worker.step();
  }

  Payload commit(WorkerHost& worker) const override {
    const Fragment& part = due(worker.version());
    return {.tensor = part.of(worker.replica()).sub_(part.of(worker.pulled())),
            .tag = worker.version() % count_,
            .delay = settings_.integer("delay")};
  }

  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    const Fragment& part = due(worker.version() - 1);
    worker.set_pulled(part.put(worker.pulled().clone(), reply.tensor));
    part.put(worker.replica(), reply.tensor.lerp(part.of(worker.replica()), settings_.real("mix")));
  }

  std::optional<Payload> reply(const ServerHost& server, int /*worker*/) const override {
    return Payload{.tensor = due(server.version() - 1).of(server.centre())};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    const Fragment& part = due(server.version());
    const Tensor delta = mean_delta(server, round);
    const Tensor& velocity = state(server.store(), numbered("velocity", round[0].tag), delta);
    const Tensor step = nesterov(velocity, delta, settings_.real("momentum"));
    server.set_centre(
        part.put(server.centre().clone(),
                 kernels::scaled_sum(part.of(server.centre()), step, settings_.real("outer-lr"))));
  }

 private:
  const Fragment& due(std::int64_t version) const {
    return fragments_[static_cast<std::size_t>(version % count_)];
  }

  Settings settings_;
  std::int64_t count_ = 1;
  std::vector<Fragment> fragments_;
};

const RegisterRule<StreamingDiLoCo> registered({
    .name = "streaming-diloco",
    .summary = "DiLoCo on one fragment of the layers at a time, exchanged while workers train",
    .worker = "commit d = x - b of fragment f; delay steps later, x_f = mix x_f + (1 - mix) c_f",
    .server = "every window / fragments steps, DiLoCo's outer step on the next c_f",
    .source = "Douillard et al. (2025), arXiv:2501.18512",
    .settings =
        {Setting::integer("fragments", "parts that take turns; by default 4").at_least(1),
         Setting::integer("delay", "steps until the answer is merged").by_default(1).at_least(0),
         Setting::real("mix", "share of the worker's own weights in that")
             .by_default(0.5)
             .at_least(0)
             .below(1),
         Setting::text("pattern", "of dealing the layers out")
             .one_of({"strided", "sequential"})
             .by_default("strided"),
         outer_lr(0.7), rule_momentum(0.9)},
    .defaults = {.window = 50},
    .needs_whole_vector = "its fragments are layers",
});

}  // namespace
}  // namespace parasol
