#include "optimizers/graphs/graph_peer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

using Neighbour = Graph::Neighbour;

std::int64_t round_of(const PeerHost& peer) { return std::llround(peer.number("round")); }

/// The name of something that belongs to the edge with that neighbour.
std::string of_edge(int neighbour, std::string_view name, int vector = 0) {
  return fmt::format("edge {} {} {}", neighbour, name, vector);
}

/// The same for what that neighbour has sent for a round.
std::string of_letter(std::int64_t round, int from, std::string_view name, int vector = 0) {
  return fmt::format("letter {} {} {} {}", round, from, name, vector);
}

template <class Map>
void erase_with_prefix(Map& map, const std::string& prefix) {
  auto entry = map.lower_bound(prefix);
  while (entry != map.end() && entry->first.starts_with(prefix)) entry = map.erase(entry);
}

void add_to(Tensor& sum, const Tensor& part) {
  sum = sum.defined() ? kernels::scaled_sum(sum, part, 1) : part;
}

}  // namespace

double usual_consensus_step(const RunFacts& run) {
  // This is near the steps that CHOCO-SGD's authors tuned for top-k, rand-k and signs.
  const double quality = std::max(run.compression_quality.value_or(1), 1e-4);
  return quality / (2 - quality);
}

Setting consensus_step_setting() {
  return Setting::real("consensus-step",
                       "share of the way that mixing goes; by default 1, or less under compression")
      .above(0)
      .at_most(1);
}

std::vector<Setting> GraphPeer::settings(const std::string& usual_graph) {
  std::vector<Setting> all = Graph::settings(usual_graph);
  all.push_back(consensus_step_setting());
  return all;
}

GraphPeer::GraphPeer(const Settings& settings, Mixing mixing) : graph_(settings), mixing_(mixing) {
  if (settings.has("consensus-step")) given_step_ = settings.real("consensus-step");
  if (!mixing.by_mass && !graph_.is_balanced()) {
    throw InputError(
        "in this graph some workers get more weight than they give, so their data would count "
        "less: use rule sgp, which corrects that");
  }
}

void GraphPeer::fit_to(const RunFacts& run) {
  compresses_ = run.compression_quality.has_value();
  may_crash_ = !run.absent.empty();
  usual_step_ *= usual_consensus_step(run);
  if (!may_crash_ || graph_.is_symmetric()) return;
  if (!mixing_.by_mass) {
    throw InputError(
        "a directed graph loses its balance while a peer is away: use rule sgp, or a graph without "
        "directions");
  }
  if (const auto alone = graph_.cut_off(run.absent)) {
    throw InputError(
        "without the peers that crash, this directed graph cuts off worker {}, so masses would "
        "drain to 0: use one with more edges",
        *alone);
  }
}

Footprint GraphPeer::footprint(int /*workers*/) const {
  const double per_edge =
      (compresses_ ? 2 * mixing_.vectors : 0) + (may_crash_ && mixing_.summed >= 0 ? 1 : 0);
  return {.per_worker = 1 + 3 * mixing_.vectors + per_edge * graph_.mean_degree()};
}

void GraphPeer::on_crash(PeerHost& peer) const {
  for (const char* name : {"extra mass", "offered", "stepped"}) peer.numbers().erase(name);
  advance(peer);
}

void GraphPeer::on_letter(PeerHost& peer, int from, const Letter& letter) const {
  const std::int64_t round = std::llround(letter.numbers.at("round"));
  if (round < round_of(peer)) return;
  Numbers& numbers = peer.numbers();
  numbers["rounds begun"] = std::max(numbers["rounds begun"], static_cast<double>(round + 1));
  const auto vector = static_cast<int>(letter.numbers.at("vector"));
  if (letter.tensor.defined())
    peer.store()[of_letter(round, from, "tensor", vector)] = letter.tensor;
  if (vector + 1 < mixing_.vectors) return;
  for (const auto& [name, value] : letter.numbers) {
    if (name != "round") numbers[of_letter(round, from, name)] = value;
  }
  advance(peer);
}

void GraphPeer::advance(PeerHost& peer) const {
  while (true) {
    if (peer.number("begun") == 0) {
      const bool is_asked = peer.number("rounds begun") > peer.number("round");
      if (!peer.gradient().defined() && (peer.computing() || !is_asked)) return;
      begin_round(peer);
    }
    for (const Neighbour& neighbour : graph_.neighbours(peer.worker(), round_of(peer))) {
      const std::string last = of_letter(round_of(peer), neighbour.worker, "vector");
      if (awaits(neighbour) && !peer.numbers().contains(last)) return;
    }
    end_round(peer);
  }
}

void GraphPeer::begin_round(PeerHost& peer) const {
  peer.numbers()["begun"] = 1;
  peer.numbers()["offered"] = peer.present() ? 1 : 0;
  peer.numbers()["stepped"] = peer.gradient().defined() ? 1 : 0;
  send_vectors(peer, peer.present() ? offer(peer) : std::vector<Tensor>());
}

void GraphPeer::send_vectors(PeerHost& peer, const std::vector<Tensor>& vectors) const {
  const std::int64_t round = round_of(peer);
  TensorStore& store = peer.store();
  Numbers header{{"round", static_cast<double>(round)}};
  if (mixing_.by_mass) header["mass"] = mass(peer);
  if (may_crash_)
    header.insert(
        {{"absent", peer.present() ? 0 : 1}, {"crashes", static_cast<double>(peer.crashes())}});

  for (int vector = 0; vector < mixing_.vectors; ++vector) {
    header["vector"] = vector;
    const Tensor own = peer.present() ? vectors.at(static_cast<std::size_t>(vector)) : Tensor();
    if (own.defined()) store[fmt::format("own {}", vector)] = own;
    // Neighbours mostly share one copy, and then one packing.
    Tensor last_copy;
    Tensor packed;
    Tensor next_copy;
    for (const Neighbour& to : graph_.neighbours(peer.worker(), round)) {
      Tensor sent = to.out > 0 ? own : Tensor();
      if (sent.defined() && compresses_) {
        Tensor& copy = store[of_edge(to.worker, "sent", vector)];
        if (copy.defined() && !copy.is_same(last_copy)) {
          last_copy = copy;
          packed = peer.pack(kernels::scaled_difference(own, copy, 1),
                             peer.random().branch(round).branch(vector));
          next_copy = kernels::scaled_sum(copy, peer.unpack(packed), 1);
        }
        if (copy.defined()) sent = packed;
        copy = copy.defined() ? next_copy : own;
      }
      if (may_crash_) header["your crashes"] = peer.number(of_edge(to.worker, "crashes"));
      if (sent.defined() || vector + 1 == mixing_.vectors) peer.send(to.worker, {sent, header});
    }
  }
}

void GraphPeer::end_round(PeerHost& peer) const {
  const std::vector<Neighbour> edges = sound_edges(peer);
  if (!edges.empty()) mix(peer, edges);
  const std::string letters = fmt::format("letter {} ", round_of(peer));
  erase_with_prefix(peer.store(), letters);
  erase_with_prefix(peer.store(), "own ");
  erase_with_prefix(peer.numbers(), letters);
  ++peer.numbers()["round"];
  peer.numbers()["begun"] = 0;
  if (peer.number("stepped") > 0) peer.end_step();
}

std::vector<Neighbour> GraphPeer::sound_edges(PeerHost& peer) const {
  const std::int64_t round = round_of(peer);
  std::vector<Neighbour> edges = graph_.neighbours(peer.worker(), round);
  if (!may_crash_) return edges;
  std::erase_if(edges, [&](const Neighbour& edge) {
    const auto told = [&](const char* name) {
      return peer.number(of_letter(round, edge.worker, name));
    };
    const double known =
        std::exchange(peer.numbers()[of_edge(edge.worker, "crashes")], told("crashes"));
    // Each end must have known of the other's crashes as it sent. Both then decide alike.
    const bool is_sound = peer.number("offered") > 0 && told("absent") == 0 &&
                          told("crashes") == known &&
                          told("your crashes") == static_cast<double>(peer.crashes());
    if (!is_sound) erase_with_prefix(peer.store(), fmt::format("edge {} ", edge.worker));
    return !is_sound;
  });
  return edges;
}

void GraphPeer::mix(PeerHost& peer, const std::vector<Neighbour>& edges) const {
  const std::int64_t round = round_of(peer);
  const double step = given_step_.value_or(usual_step_);
  const double own_mass = mass(peer);
  const auto mass_of = [&](const Neighbour& edge) {
    return mixing_.by_mass ? peer.number(of_letter(round, edge.worker, "mass")) : 1;
  };
  if (mixing_.by_mass) {
    for (const Neighbour& edge : edges)
      peer.numbers()["extra mass"] += step * (edge.in * mass_of(edge) - edge.out * own_mass);
  }
  const double scale = step / mass(peer);

  TensorStore& store = peer.store();
  for (int vector = 0; vector < mixing_.vectors; ++vector) {
    const Tensor own = store.at(fmt::format("own {}", vector));
    Tensor move;
    for (const Neighbour& edge : edges) {
      Tensor part;
      if (edge.in > 0) {
        Tensor theirs = store.at(of_letter(round, edge.worker, "tensor", vector));
        if (compresses_) {
          Tensor& copy = store[of_edge(edge.worker, "heard", vector)];
          add_to(copy, peer.unpack(theirs));
          theirs = copy;
        }
        part = kernels::scaled_difference(theirs, own, scale * edge.in * mass_of(edge));
      }
      // It gives away what the neighbour takes its vector to be, which keeps the sum.
      if (edge.out > 0 && compresses_) {
        const Tensor& sent = store.at(of_edge(edge.worker, "sent", vector));
        add_to(part, kernels::scaled_difference(own, sent, scale * edge.out * own_mass));
      }
      if (!part.defined()) continue;
      if (vector == mixing_.summed)
        add_to(store[may_crash_ ? of_edge(edge.worker, "moved") : "all moved 0"], part);
      if (vector == 0) add_to(move, part);
    }
    if (move.defined()) peer.add(move);
  }
}

Tensor GraphPeer::moved(PeerHost& peer) {
  Tensor sum;
  for (const auto& [name, tensor] : peer.store()) {
    if (name.ends_with(" moved 0")) add_to(sum, tensor);
  }
  return sum;
}

}  // namespace parasol
