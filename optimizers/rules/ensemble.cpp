// Replicas that never hear of each other. They share the initial weights, and differ by their data.
// Each is DOWNPOUR against a centre of its own, so compression and crashes act as they do there. A
// replica becomes a member with its first commit.

#include "optimizers/registry.hpp"
#include "optimizers/rules/running_sum.hpp"

namespace parasol {
namespace {

class Ensemble final : public Rule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    set_summand(server, "member", commit.worker,
                kernels::scaled_sum(server.served(commit.worker), commit.tensor, 1));
    // The store has the members and their sum.
    const auto members = static_cast<double>(server.store().size() - 1);
    server.set_centre(sum_over_workers(server, "member").div(members));
    return Verdict::applied;
  }

  Tensor read(const ServerHost& server, int worker) const override {
    const auto own = server.store().find(of_worker("member", worker));
    return own != server.store().end() ? own->second : server.centre();
  }

  std::vector<Tensor> members(const ServerHost& server) const override {
    std::vector<Tensor> weights;
    for (int worker = 0; worker < server.workers(); ++worker) {
      if (server.commits_of(worker) > 0) weights.push_back(read(server, worker));
    }
    return weights;
  }
  Footprint footprint(int workers) const override {
    return {.on_server = workers + 1.0, .members = workers};
  }
};

const RegisterRule<Ensemble> registered({
    .name = "ensemble",
    .summary = "independent replicas, whose predictions are averaged",
    .worker = "commit d = x - b; x = its own member",
    .server = "member[i] += d; c = the members' mean",
    .source = "a baseline without communication",
    .note = "An analytic problem predicts nothing, so there c is evaluated.",
    .needs_whole_vector = "it evaluates whole replicas",
});

}  // namespace
}  // namespace parasol
