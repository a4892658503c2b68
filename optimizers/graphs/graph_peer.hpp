// Peers that mix vectors with their neighbours in rounds.
//
// Each waits for its own neighbours only. One that is out of data still takes part, once a letter
// tells it that a round has begun. So does one that has crashed, with empty letters: its edges then
// count for nothing.
//
// Under compression, both ends of an edge keep a copy of what has come over it, and only the
// difference from that travels (Koloskova, Stich and Jaggi 2019). The first vector goes whole.
#pragma once

#include <vector>

#include "optimizers/graphs/graph.hpp"
#include "optimizers/registry.hpp"

namespace parasol {

/// The share of the way to its neighbours that a peer goes, if its settings do not say.
double usual_consensus_step(const RunFacts& run);
Setting consensus_step_setting();

/// Under an adaptive optimizer the peers' normalised steps cancel, and not their gradients. On
/// unequal data that is far from the optimum.
inline RuleDefaults graph_defaults(std::string compression = "") {
  return {.optimizer = "sgd", .lr = 0.1, .compression = std::move(compression)};
}

class GraphPeer : public Peer {
 public:
  /// The graph's, and `consensus-step`.
  static std::vector<Setting> settings(const std::string& usual_graph = "ring");

  void fit_to(const RunFacts& run) override;
  void on_gradient(PeerHost& peer) const final { advance(peer); }
  void on_crash(PeerHost& peer) const final;
  void on_letter(PeerHost& peer, int from, const Letter& letter) const final;
  bool synchronous() const final { return true; }
  std::optional<double> spectral_gap() const final { return graph_.spectral_gap(); }
  Footprint footprint(int workers) const override;

 protected:
  /// How the vectors that a peer offers are mixed.
  struct Mixing {
    int vectors = 1;
    /// Whether they have masses, as in push-sum, so that the graph need not be balanced.
    bool by_mass = false;
    /// The one whose moves are added up in moved(), or -1.
    int summed = -1;
  };

  /// Throws InputError if the graph does not suit that.
  GraphPeer(const Settings& settings, Mixing mixing);

  /// Takes the round's step, if a gradient is in hand, and gives the vectors to mix. The replica
  /// will move as the first does.
  virtual std::vector<Tensor> offer(PeerHost& peer) const = 0;

  /// The sum of all that mixing has added to that vector, or no tensor. Over all peers it is 0,
  /// also after a crash, when each takes back what it had from the lost one.
  static Tensor moved(PeerHost& peer);
  static double mass(const PeerHost& peer) { return 1 + peer.number("extra mass"); }
  bool step_is_given() const { return given_step_.has_value(); }
  const Graph& graph() const { return graph_; }

  /// Mixing goes this share of the way, unless `consensus-step` is given.
  double usual_step_ = 1;

 private:
  void advance(PeerHost& peer) const;
  void begin_round(PeerHost& peer) const;
  void send_vectors(PeerHost& peer, const std::vector<Tensor>& vectors) const;
  bool awaits(const Graph::Neighbour& neighbour) const { return neighbour.in > 0 || may_crash_; }
  void end_round(PeerHost& peer) const;
  /// Those of the round that both ends count on. It forgets what it had of the others.
  std::vector<Graph::Neighbour> sound_edges(PeerHost& peer) const;
  void mix(PeerHost& peer, const std::vector<Graph::Neighbour>& edges) const;

  Graph graph_;
  Mixing mixing_;
  std::optional<double> given_step_;
  bool compresses_ = false;
  bool may_crash_ = false;
};

}  // namespace parasol
