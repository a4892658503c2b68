// HALoS: Kim et al. (2025). Each region's server runs delayed Nesterov on its workers, and the top
// server on the regions. The top server's weights are the centre. What a region learns while its
// exchange is under way is sent up only if the run ends meanwhile. The paper has four regions of
// four workers. Its period and buffers grow and shrink with those here, or the steps would
// overshoot.

#include <algorithm>
#include <cmath>

#include "optimizers/registry.hpp"
#include "optimizers/rules/delayed_nesterov.hpp"
#include "optimizers/rules/outer.hpp"

namespace parasol {
namespace {

class Halos final : public Rule {
 public:
  explicit Halos(Settings settings) : settings_(std::move(settings)) {}

  void fit_to(const RunFacts& run) override {
    run_ = run;
    regions_ = std::ranges::max(run.regions) + 1;
    sizes_.assign(static_cast<std::size_t>(regions_), 0);
    for (const int region : run.regions) ++sizes_[static_cast<std::size_t>(region)];
    const auto occupied = regions_ - std::ranges::count(sizes_, 0);
    top_ = {given_or("top-buffer", std::max<std::int64_t>(2, occupied / 2)),
            settings_.real("top-lr"), settings_.real("top-momentum")};
  }

  std::int64_t window(WorkerHost& worker) const override {
    const double speed =
        settings_.flag("dylu") ? run_.speeds[static_cast<std::size_t>(worker.worker())] : 1;
    return static_cast<std::int64_t>(std::ceil(speed * static_cast<double>(run_.window) - 1e-9));
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    TensorStore& store = server.store();
    for (int each = 0; each < regions_ && server.commits_of(commit.worker) == 0; ++each) {
      for (const char* name : {"centre", "known"})
        store.try_emplace(numbered(name, each), server.centre());
    }
    const int region = region_of(commit.worker);
    const auto updates = static_cast<std::int64_t>(count(server, "updates", region)++);
    const std::int64_t size = sizes_[static_cast<std::size_t>(region)];
    const DelayedMomentum outer{given_or("buffer", 4 * size), settings_.real("outer-lr"),
                                settings_.real("momentum")};
    const Tensor step = outer.step(store, numbered("", region), updates, commit.tensor);
    Tensor& centre = store[numbered("centre", region)];
    centre = kernels::scaled_sum(centre, step, outer.rate);
    if (++count(server, "unmerged", region) == static_cast<double>(given_or("period", 8 * size))) {
      store[numbered("sent", region)] = centre;
      server.send(region, ServerHost::top,
                  {.tensor = centre.sub(store[numbered("known", region)])});
    }
    return Verdict::applied;
  }

  void on_message(ServerHost& server, int from, int to, const Payload& payload) const override {
    TensorStore& store = server.store();
    if (to == ServerHost::top) {
      store[numbered("known", from)] = store.extract(numbered("sent", from)).mapped();
      update_top(server, payload.tensor);
      return server.send(to, from, {.kind = Payload::Kind::weights, .tensor = server.centre()});
    }
    Tensor& centre = store[numbered("centre", to)];
    store[numbered("known", to)] = centre = centre.lerp(payload.tensor, settings_.real("mix"));
    count(server, "unmerged", to) = 0;
  }

  void on_finish(ServerHost& server) const override {
    TensorStore& store = server.store();
    // A region's change since "known" has not reached the top server.
    for (int region = 0; region < regions_ && store.contains(numbered("centre", 0)); ++region) {
      const Tensor delta = store[numbered("centre", region)].sub(store[numbered("known", region)]);
      if (kernels::norm(delta) != 0) update_top(server, delta);
    }
  }

  Tensor read(const ServerHost& server, int worker) const override {
    const auto own = server.store().find(numbered("centre", region_of(worker)));
    return own != server.store().end() ? own->second : server.centre();
  }

  Footprint footprint(int /*workers*/) const override { return {.on_server = 2 + 5.0 * regions_}; }

 private:
  std::int64_t given_or(const char* name, std::int64_t fallback) const {
    return settings_.has(name) ? settings_.integer(name) : fallback;
  }

  int region_of(int worker) const { return run_.regions[static_cast<std::size_t>(worker)]; }

  double& count(ServerHost& server, const char* name, int region) const {
    return numbers(server.store(), name, regions_)[region];
  }

  void update_top(ServerHost& server, const Tensor& delta) const {
    server.add(top_.step(server.store(), "", server.version(), delta), top_.rate);
  }

  Settings settings_;
  DelayedMomentum top_;
  /// The workers of each region.
  std::vector<std::int64_t> sizes_;
  RunFacts run_;
  int regions_ = 1;
};

Setting whole(const char* name, const char* help) {
  return Setting::integer(name, help).at_least(1);
}

const RegisterRule<Halos> registered({
    .name = "halos",
    .summary = "a server in each region, under a top server, all asynchronous",
    .worker = "commit d = x - b to the region's server; x = pull from there",
    .server = "delayed Nesterov on r; every period updates its change goes up, into delayed "
              "Nesterov on c; on the answer, r = (1 - mix) r + mix c",
    .source = "Kim et al. (2025), arXiv:2506.04531",
    .note =
        "cluster.regions says where the workers are. Staleness counts the top server's updates.",
    .settings =
        {whole("period",
               "a region's updates between a merge and its next message; by default 8 per worker"),
         Setting::real("mix", "share of the top server's weights in a merge")
             .by_default(0.25)
             .at_least(0)
             .at_most(1),
         whole("buffer", "commits per change of a region's velocity; by default 4 per worker"),
         outer_lr(3.2), rule_momentum(0.9),
         whole("top-buffer",
               "the top server's buffer; by default half the regions, and at least 2"),
         Setting::real("top-lr", "its outer-lr").by_default(0.3).above(0),
         Setting::real("top-momentum", "its momentum").by_default(0.5).at_least(0).below(1),
         Setting::flag("dylu", "windows in proportion to speed; by default true").by_default(true)},
    .regional_servers = true,
    .defaults = {.window = 8},
    .needs_whole_vector = "its servers are those of the regions",
});

}  // namespace
}  // namespace parasol
