// D-SGD: Lian et al. (2017), with the step before the mixing, as in Koloskova et al. (2020).
// Under compression that is CHOCO-SGD: Koloskova, Stich and Jaggi (2019), algorithm 2, except that
// the public copies start at the first replicas, not at 0.

#include "optimizers/graphs/graph_peer.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class Dsgd final : public GraphPeer {
 public:
  explicit Dsgd(const Settings& settings) : GraphPeer(settings, {}) {}

 private:
  std::vector<Tensor> offer(PeerHost& peer) const override {
    if (peer.gradient().defined()) peer.optimizer_step(peer.gradient());
    return {peer.replica()};
  }
};

const RegisterRule<Dsgd> dsgd({
    .name = "dsgd",
    .summary = "decentralised SGD: in each round, peers step and average with their neighbours",
    .worker = "optimizer steps on x; x = Wx",
    .server = "none",
    .source = "Lian et al. (2017), arXiv:1705.09056",
    .settings = GraphPeer::settings(),
    .compression_use = CompressionUse::tracked,
    .defaults = graph_defaults(),
    .peer_takes_window = true,
    .peer_takes_crashes = true,
});

const RegisterRule<Dsgd> choco({
    .name = "choco",
    .summary =
        "CHOCO-SGD: dsgd on public copies of the replicas, which compressed differences renew",
    .worker = "optimizer steps on x; p += C(x - p); x += consensus-step * (Wp - p)",
    .server = "none",
    .source = "Koloskova, Stich and Jaggi (2019), arXiv:1902.00340",
    .settings = GraphPeer::settings(),
    .compression_use = CompressionUse::tracked,
    .defaults = graph_defaults("top-k"),
    .peer_takes_window = true,
    .peer_takes_crashes = true,
});

}  // namespace
}  // namespace parasol
