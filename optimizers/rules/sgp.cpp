// Stochastic gradient push: Assran, Loizou, Ballas and Rabbat (2019), algorithm 1. The replica is
// the paper's numerator over its mass w, so a step of the numerator moves it 1 / w times as far.

#include "optimizers/graphs/graph_peer.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class Sgp final : public GraphPeer {
 public:
  explicit Sgp(const Settings& settings) : GraphPeer(settings, {.by_mass = true}) {}

  void local_step(PeerHost& peer) const override {
    const Tensor before = peer.replica();
    peer.optimizer_step(peer.gradient());
    if (mass(peer) != 1)
      peer.add(kernels::scaled_difference(peer.replica(), before, 1 / mass(peer) - 1));
  }

 private:
  std::vector<Tensor> offer(PeerHost& peer) const override {
    if (peer.gradient().defined()) local_step(peer);
    return {peer.replica()};
  }
};

const RegisterRule<Sgp> registered({
    .name = "sgp",
    .summary = "stochastic gradient push: dsgd for directed graphs, with a mass that corrects them",
    .worker = "optimizer steps on u, with gradients at x = u / w; u = Wu; w = Ww",
    .server = "none",
    .source = "Assran, Loizou, Ballas and Rabbat (2019), arXiv:1811.10792",
    .settings = GraphPeer::settings("one-peer-exponential"),
    .compression_use = CompressionUse::tracked,
    .defaults = graph_defaults(),
    .peer_takes_window = true,
    .peer_takes_crashes = true,
});

}  // namespace
}  // namespace parasol
