// AD-PSGD: Lian, Zhang, Zhang and Liu (2018), algorithm 1. The paper's averaging is atomic. Here
// the asked peer answers at once with the amount that it moved by, and the asker moves by the
// opposite. That conserves the sum whatever happens in between, and cannot deadlock on any graph.
// A peer trains on during its exchange, and begins no other until that is answered.
//
// Under compression, both keep a copy of the asker's replica. Only the difference from it travels.
#include <algorithm>
#include <bit>
#include <cmath>

#include "optimizers/graphs/graph_peer.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class Gossip final : public Peer {
 public:
  explicit Gossip(const Settings& settings)
      : name_(settings.text_or("graph", "")), overlap_(settings.flag("overlap")) {
    if (settings.has("consensus-step")) step_ = settings.real("consensus-step");
    if (name_ == "ring" || name_ == "exponential" || name_ == "complete") return;
    if (graph_.emplace(settings); graph_->changes() || !graph_->is_symmetric())
      throw InputError("rule gossip needs one graph without directions: use sgp");
  }

  void fit_to(const RunFacts& run) override {
    compresses_ = run.compression_quality.has_value();
    if (step_ == 0) step_ = usual_consensus_step(run);
  }

  void on_gradient(PeerHost& peer) const override {
    if (peer.workers() == 1) return step(peer);
    if (overlap_) peer.optimizer_step(peer.gradient());
    if (peer.number("asked") == 0) ask(peer, neighbour(peer));
    if (overlap_) peer.end_step();
  }

  void on_crash(PeerHost& peer) const override { peer.numbers()["void"] = peer.number("asked"); }

  void on_letter(PeerHost& peer, int from, const Letter& letter) const override {
    if (!letter.numbers.contains("answer")) return answer(peer, from, letter);
    const std::string own = numbered("own", from);
    if (letter.tensor.defined() && peer.number("void") == 0) {
      const Tensor move = peer.unpack(letter.tensor);
      peer.add(move, -1);
      if (compresses_) peer.store()[own] = kernels::scaled_sum(peer.store()[own], move, -1);
    } else {
      peer.store().erase(own);
    }
    peer.numbers()["asked"] = 0;
    peer.numbers().erase("void");
    if (!overlap_ && peer.gradient().defined()) step(peer);
  }

  Footprint footprint(int workers) const override {
    double degree = name_ == "complete" ? workers : name_ == "ring" ? 2 : 2 * std::log2(workers);
    if (graph_) degree = graph_->mean_degree();
    return {.per_worker = 2 + (compresses_ ? 2 * degree : 0)};
  }

 private:
  static void step(PeerHost& peer) {
    peer.optimizer_step(peer.gradient());
    peer.end_step();
  }

  void ask(PeerHost& peer, int to) const {
    peer.numbers()["asked"] = 1 + to;
    const std::string own = numbered("own", to);
    if (!peer.store().contains(own)) {
      if (compresses_) peer.store()[own] = peer.replica();
      return peer.send(to, {.tensor = peer.replica()});
    }
    Tensor& copy = peer.store()[own];
    const Tensor packed =
        peer.pack(kernels::scaled_difference(peer.replica(), copy, 1), peer.random().branch(-1));
    copy = kernels::scaled_sum(copy, peer.unpack(packed), 1);
    peer.send(to, {.tensor = packed, .numbers = {{"difference", 1}}});
  }

  void answer(PeerHost& peer, int from, const Letter& letter) const {
    const std::string copy = numbered("theirs", from);
    const bool is_difference = letter.numbers.contains("difference");
    if (!peer.present() || (is_difference && !peer.store().contains(copy)))
      return peer.send(from, {.numbers = {{"answer", 1}}});
    const Tensor theirs =
        is_difference ? kernels::scaled_sum(peer.store()[copy], peer.unpack(letter.tensor), 1)
                      : letter.tensor;
    // Two peers that ask each other at once would swap places, so one of them stays.
    const bool stays = overlap_ && peer.number("asked") == 1 + from && peer.worker() < from;
    const Tensor wanted = kernels::scaled_difference(theirs, peer.replica(), stays ? 0 : step_ / 2);
    const Tensor packed =
        compresses_
            ? peer.pack(wanted, peer.random().branch(std::llround(++peer.numbers()["answers"])))
            : wanted;
    const Tensor move = peer.unpack(packed);
    peer.add(move);
    if (compresses_) peer.store()[copy] = kernels::scaled_sum(theirs, move, -1);
    peer.send(from, {.tensor = packed, .numbers = {{"answer", 1}}});
  }

  int neighbour(const PeerHost& peer) const {
    const std::uint64_t draw = peer.random().bits(0);
    if (graph_) {
      const auto& all = graph_->neighbours(peer.worker(), 0);
      return all[draw % all.size()].worker;
    }
    const auto count = static_cast<std::uint64_t>(peer.workers());
    std::uint64_t distance = 1;
    if (name_ == "complete") distance = 1 + draw % (count - 1);
    if (name_ == "exponential") distance <<= draw % std::bit_width(count - 1);
    if (peer.random().bits(1) % 2 == 1) distance = count - distance;
    return static_cast<int>((static_cast<std::uint64_t>(peer.worker()) + distance) % count);
  }

  std::string name_;
  /// Empty for the graphs that need no table, however many peers there are.
  std::optional<Graph> graph_;
  bool overlap_;
  double step_ = 0;
  bool compresses_ = false;
};

std::vector<Setting> settings() {
  std::vector<Setting> all = GraphPeer::settings();
  all.push_back(
      Setting::flag("overlap", "train on during an exchange; by default true").by_default(true));
  return all;
}

const RegisterRule<Gossip> registered({
    .name = "gossip",
    .summary = "AD-PSGD: peers average with random neighbours as they train, without a server",
    .worker =
        "while g is computed, x and a neighbour's x become their mean; an optimizer step on g",
    .server = "none",
    .source = "Lian, Zhang, Zhang and Liu (2018)",
    .settings = settings(),
    .compression_use = CompressionUse::tracked,
    .peer_takes_window = true,
    .peer_takes_crashes = true,
});

}  // namespace
}  // namespace parasol
