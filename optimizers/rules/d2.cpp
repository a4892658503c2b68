// D2: Tang et al. (2018), algorithm 1. Its x = W(2x - last x - lr (g - last g)) mixes the stepped
// replica plus all that mixing has added so far. It diverges if W has an eigenvalue below -1/3, so
// there it takes (W + I) / 2, which is exact diffusion (Yuan et al. 2019).

#include "optimizers/graphs/graph_peer.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class D2 final : public GraphPeer {
 public:
  explicit D2(const Settings& settings) : GraphPeer(settings, {.summed = 0}) {
    if (graph().changes() || !graph().is_symmetric())
      throw InputError("rule d2 needs one graph without directions: use gradient-tracking");
  }

  void fit_to(const RunFacts& run) override {
    // The correction adds up copies that lag behind, and swings ever wider.
    constexpr double least_quality = 0.95;
    if (run.compression_quality.value_or(1) < least_quality && !step_is_given()) {
      throw InputError(
          "rule d2 diverges under so lossy a compression: use int8, or rule gradient-tracking, or "
          "give a rule.consensus-step near 0.001");
    }
    // Dropping edges lowers no eigenvalue, so crashes need no more care.
    if (run.compression_quality || !graph().has_no_eigenvalue_below(-1.0 / 3)) usual_step_ = 0.5;
    GraphPeer::fit_to(run);
  }

 private:
  std::vector<Tensor> offer(PeerHost& peer) const override {
    if (peer.gradient().defined()) peer.optimizer_step(peer.gradient());
    if (const Tensor correction = moved(peer); correction.defined()) peer.add(correction);
    return {peer.replica()};
  }
};

const RegisterRule<D2> registered({
    .name = "d2",
    .summary = "dsgd with a correction that cancels unequal data, at no cost in messages",
    .worker = "optimizer steps on x; z = x + u; x = Wz; u += x - z",
    .server = "none",
    .source = "Tang, Lian, Yan, Zhang and Liu (2018), arXiv:1803.07068",
    .note = "Where W has an eigenvalue below -1/3, consensus-step is 0.5 by default.",
    .settings = GraphPeer::settings(),
    .compression_use = CompressionUse::tracked,
    .defaults = graph_defaults(),
    .peer_takes_crashes = true,
});

}  // namespace
}  // namespace parasol
