// AD-PSGD: Lian, Zhang, Zhang and Liu (2018), algorithm 1. The paper's averaging is atomic. Here
// the asked peer answers at once with the amount that it moved by, and the asker moves by the
// opposite. That conserves the sum whatever happens in between, and cannot deadlock on any graph.
// A peer trains on during its exchange, and begins no other until that is answered.
#include <algorithm>
#include <bit>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class Gossip final : public Peer {
 public:
  explicit Gossip(const Settings& settings)
      : graph_(settings.text("graph")), overlap_(settings.flag("overlap")) {}

  void on_gradient(PeerHost& peer) const override {
    if (peer.workers() == 1) return step(peer);
    if (overlap_) peer.optimizer_step(peer.gradient());
    if (peer.number("asked") == 0) {
      const int to = neighbour(peer);
      peer.numbers()["asked"] = 1 + to;
      peer.send(to, {.tensor = peer.replica()});
    }
    if (overlap_) peer.end_step();
  }

  void on_letter(PeerHost& peer, int from, const Letter& letter) const override {
    if (letter.numbers.contains("answer")) {
      peer.add(letter.tensor, -1);
      peer.numbers()["asked"] = 0;
      if (!overlap_) step(peer);
      return;
    }
    // Two peers that ask each other at once would swap places, so one of them stays.
    const bool stays = overlap_ && peer.number("asked") == 1 + from && peer.worker() < from;
    const Tensor move = kernels::scaled_difference(letter.tensor, peer.replica(), stays ? 0 : 0.5);
    peer.add(move);
    peer.send(from, {.tensor = move, .numbers = {{"answer", 1}}});
  }

 private:
  static void step(PeerHost& peer) {
    peer.optimizer_step(peer.gradient());
    peer.end_step();
  }

  int neighbour(const PeerHost& peer) const {
    const auto count = static_cast<std::uint64_t>(peer.workers());
    const std::uint64_t draw = peer.random().bits(0);
    std::uint64_t distance = 1;
    if (graph_ == "complete") distance = 1 + draw % (count - 1);
    if (graph_ == "exponential") distance <<= draw % std::bit_width(count - 1);
    if (peer.random().bits(1) % 2 == 1) distance = count - distance;
    return static_cast<int>((static_cast<std::uint64_t>(peer.worker()) + distance) % count);
  }

  std::string graph_;
  bool overlap_;
};

const RegisterRule<Gossip> registered({
    .name = "gossip",
    .summary = "AD-PSGD: peers average with random neighbours as they train, without a server",
    .worker =
        "while g is computed, x and a neighbour's x become their mean; an optimizer step on g",
    .server = "none",
    .source = "Lian, Zhang, Zhang and Liu (2018)",
    .settings =
        {Setting::text("graph", "neighbours are 1 apart, a power of two apart, or all")
             .one_of({"ring", "exponential", "complete"})
             .by_default("ring"),
         Setting::flag("overlap", "train on during an exchange; by default true").by_default(true)},
});

}  // namespace
}  // namespace parasol
