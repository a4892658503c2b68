// SPARTA: Beton et al. (2025). After each step, all peers average the same few weights, which a
// shared seed picks. Each peer takes the mean of one n-th of them, so a step has two hops. A peer
// that is out of data still takes part.

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class Sparta final : public Peer {
 public:
  explicit Sparta(const Settings& settings) : share_(settings.real("fraction")) {}

  bool synchronous() const override { return true; }

  void on_gradient(PeerHost& peer) const override {
    // After a larger budget, a gradient may come in a round that was joined without one.
    if (peer.number("joined") == 0) begin_round(peer);
  }

  bool accepts(const PeerHost& peer, int /*from*/, const Letter& letter) const override {
    return letter.numbers.at("round") == peer.number("round") &&
           (peer.number("joined") > 0 || !peer.computing());
  }

  void on_letter(PeerHost& peer, int from, const Letter& letter) const override {
    if (peer.number("joined") == 0) begin_round(peer);
    take(peer, letter.numbers.contains("mean") ? "mean" : "share", from, letter.tensor);
  }

 private:
  /// Each weight by an independent draw. The gaps between them are geometric.
  Tensor places(const PeerHost& peer) const {
    const RandomStream random = peer.shared_random(static_cast<std::int64_t>(peer.number("round")));
    std::vector<std::int64_t> chosen;
    for (double place = -1;;) {
      place += 1 + std::floor(std::log(random.uniform(std::ssize(chosen))) / std::log1p(-share_));
      if (place >= static_cast<double>(peer.replica().numel())) break;
      chosen.push_back(static_cast<std::int64_t>(place));
    }
    return moved_to(at::tensor(chosen, at::kLong), peer.replica().device());
  }

  void begin_round(PeerHost& peer) const {
    peer.numbers()["joined"] = 1;
    peer.numbers()["stepped"] = peer.gradient().defined() ? 1 : 0;
    if (peer.gradient().defined()) peer.optimizer_step(peer.gradient());
    const auto shares = peer.replica().index_select(0, places(peer)).tensor_split(peer.workers());
    const auto share_of = [&](int to) { return shares[static_cast<std::size_t>(to)]; };
    for (int to = 0; to < peer.workers(); ++to) {
      if (to != peer.worker()) peer.send(to, {share_of(to), {{"round", peer.number("round")}}});
    }
    take(peer, "share", peer.worker(), share_of(peer.worker()));
  }

  void take(PeerHost& peer, const std::string& kind, int from, const Tensor& values) const {
    peer.store()[numbered(kind, from)] = values;
    if (++peer.numbers()[kind] < peer.workers()) return;
    peer.numbers()[kind] = 0;
    std::vector<Tensor> all;
    all.reserve(static_cast<std::size_t>(peer.workers()));
    for (int each = 0; each < peer.workers(); ++each)
      all.push_back(peer.store().extract(numbered(kind, each)).mapped());
    if (kind == "mean") return end_round(peer, at::cat(all));
    const Tensor mean = at::cat(all).view({peer.workers(), values.numel()}).mean(0);
    for (int to = 0; to < peer.workers(); ++to) {
      if (to != peer.worker())
        peer.send(to, {mean, {{"round", peer.number("round")}, {"mean", 1}}});
    }
    take(peer, "mean", peer.worker(), mean);
  }

  void end_round(PeerHost& peer, const Tensor& means) const {
    peer.set_replica(peer.replica().index_copy(0, places(peer), means));
    ++peer.numbers()["round"];
    peer.numbers()["joined"] = 0;
    if (peer.number("stepped") > 0) return peer.end_step();
    if (peer.gradient().defined()) begin_round(peer);
  }

  double share_;
};

const RegisterRule<Sparta> registered({
    .name = "sparta",
    .summary = "peers train apart, and average a small random share of the weights after each step",
    .worker = "an optimizer step; the same random weights of all peers become their mean",
    .server = "none",
    .source = "Beton et al. (2025), OpenReview stFPf3gzq1",
    .settings = {Setting::real("fraction", "chance of each weight to be averaged in a step")
                     .by_default(0.005)
                     .above(0)
                     .at_most(1)},
});

}  // namespace
}  // namespace parasol
