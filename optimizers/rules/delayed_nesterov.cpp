// Asynchronous DiLoCo: Liu et al. (2024). Workers that commit within a grace period start again
// together. The paper's simulator ends that period as soon as nobody else will finish in it, which
// a running server cannot know. Here it ends early only when all have come.

#include "optimizers/rules/delayed_nesterov.hpp"

#include <algorithm>

#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"

namespace parasol {
namespace {

class DelayedNesterov final : public Rule {
 public:
  explicit DelayedNesterov(const Settings& settings)
      : outer_{.buffer = settings.integer(settings.has("buffer") ? "buffer" : "workers"),
               .rate = settings.real("outer-lr"),
               .momentum = settings.real("momentum"),
               .activation = settings.real("activation")},
        grace_(settings.real_or("grace", -1)),
        dylu_(settings.flag("dylu")) {
    if (outer_.activation > 1 / static_cast<double>(outer_.buffer)) {
      throw InputError("with a buffer of {0}, rule.activation cannot exceed 1/{0}: lower it",
                       outer_.buffer);
    }
  }

  void fit_to(const RunFacts& run) override { speeds_ = run.speeds; }

  std::int64_t window(WorkerHost& worker) const override {
    const double speed = dylu_ ? speeds_[static_cast<std::size_t>(worker.worker())] : 1;
    const double steps = speed * static_cast<double>(worker.window()) + 1e-9;
    return std::max<std::int64_t>(1, static_cast<std::int64_t>(steps));
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.add(outer_.step(server.store(), "", server.version(), commit.tensor), outer_.rate);
    if (grace_ == 0) return Verdict::applied;
    if (!server.store().contains("waiting")) {
      server.set_timer(grace_ > 0 ? grace_ : commit.seconds / 10, server.version());
      number(server.store(), "period") = static_cast<double>(server.version());
    }
    numbers(server.store(), "waiting", server.workers())[commit.worker] = 1;
    return Verdict::applied;
  }

  void on_change(ServerHost& server) const override {
    // The slowest are the likeliest to be at work, and the presets number those last.
    for (int worker = server.workers(); worker-- > 0;) {
      if (server.is_live(worker) && may_read(server, worker)) return;
    }
    end_grace(server);
  }

  void on_timer(ServerHost& server, std::int64_t period) const override {
    if (number(server.store(), "period") == static_cast<double>(period)) end_grace(server);
  }

  bool wakes_readers() const override { return true; }

  bool may_read(const ServerHost& server, int worker) const override {
    const auto waiting = server.store().find("waiting");
    return waiting == server.store().end() || waiting->second.const_data_ptr<double>()[worker] == 0;
  }

  Footprint footprint(int /*workers*/) const override { return {.on_server = 2}; }

 private:
  static void end_grace(ServerHost& server) {
    server.store().erase("waiting");
    server.wake_all();
  }

  DelayedMomentum outer_;
  /// Below 0 if it follows the windows.
  double grace_;
  bool dylu_;
  std::vector<double> speeds_;
};

const RegisterRule<DelayedNesterov> registered({
    .name = "delayed-nesterov",
    .summary = "asynchronous DiLoCo, whose momentum acts once per buffer of commits",
    .worker = "commit d = x - b; wait for the end of the grace period; x = pull",
    .server = "c += outer-lr d / buffer; per buffer v = momentum v + mean of d, and c += outer-lr "
              "momentum v",
    .source = "Liu et al. (2024), arXiv:2401.09135",
    .settings =
        {Setting::integer("buffer", "commits per change of v; by default workers").at_least(1),
         outer_lr(0.7), rule_momentum(0.9),
         Setting::real("activation", "share of the momentum step that each commit takes")
             .by_default(0)
             .at_least(0),
         Setting::real("grace",
                       "seconds for which a first commit waits for others, 0 for none; by default "
                       "a tenth of its window's")
             .at_least(0)
             .at_most(1e6),
         Setting::flag(
             "dylu", "shorten each worker's window in proportion to its speed in cluster.speeds")},
    .defaults = {.window = 50, .reset = true},
});

}  // namespace
}  // namespace parasol
