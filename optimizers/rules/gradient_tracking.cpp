// Gradient tracking: Nedic, Olshevsky and Shi (2017), with the step before the mixing.
// The paper's y = W y + g - (the last g) is g plus all that mixing has added to y so far.

#include "optimizers/graphs/graph_peer.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class GradientTracking final : public GraphPeer {
 public:
  explicit GradientTracking(const Settings& settings)
      : GraphPeer(settings, {.vectors = 2, .summed = 1}) {}

 private:
  std::vector<Tensor> offer(PeerHost& peer) const override {
    const Tensor correction = moved(peer);
    Tensor tracked =
        peer.gradient().defined() ? peer.gradient() : kernels::blank_like(peer.replica()).zero_();
    if (correction.defined()) tracked = kernels::scaled_sum(tracked, correction, 1);
    peer.optimizer_step(tracked);
    return {peer.replica(), tracked};
  }
};

const RegisterRule<GradientTracking> registered({
    .name = "gradient-tracking",
    .summary =
        "dsgd along each peer's estimate of the mean gradient, so that unequal data do no harm",
    .worker = "y = Wy + g - last g; an optimizer step on y; x = Wx",
    .server = "none",
    .source = "Nedic, Olshevsky and Shi (2017), arXiv:1607.03218",
    .settings = GraphPeer::settings(),
    .compression_use = CompressionUse::tracked,
    .defaults = graph_defaults(),
    .peer_takes_crashes = true,
});

}  // namespace
}  // namespace parasol
