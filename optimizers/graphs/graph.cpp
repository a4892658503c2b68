#include "optimizers/graphs/graph.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr double rounding = 1e-9;

/// By sender and receiver. Listing an edge again, or in the other direction, changes nothing.
using Arcs = std::map<std::pair<int, int>, std::optional<double>>;

Arcs arcs_of(const std::vector<Edge>& edges, int workers) {
  Arcs arcs;
  for (const Edge& edge : edges) {
    if (std::max(edge.from, edge.to) >= workers) {
      throw InputError("rule.edges names worker {}, but the {} workers count from 0 to {}",
                       std::max(edge.from, edge.to), workers, workers - 1);
    }
    if (edge.weight.has_value() != edges.front().weight.has_value())
      throw InputError("rule.edges has edges with a weight and without: give one to all, or none");
    const auto add = [&](int from, int to) {
      if (arcs.try_emplace({from, to}, edge.weight).first->second != edge.weight)
        throw InputError("rule.edges gives two weights from {} to {}: keep one", from, to);
    };
    // A worker keeps the rest anyway.
    if (edge.from == edge.to) continue;
    add(edge.from, edge.to);
    if (!edge.directed) add(edge.to, edge.from);
  }
  return arcs;
}

double sum_of(const std::vector<Graph::Neighbour>& neighbours, double Graph::Neighbour::* weight) {
  double sum = 0;
  for (const Graph::Neighbour& neighbour : neighbours) sum += neighbour.*weight;
  return sum;
}

}  // namespace

std::vector<Setting> Graph::settings(const std::string& usual) {
  return {Setting::text("graph", "who is whose neighbour").one_of(graph_names()).by_default(usual),
          Setting::text("edges", "such as 0-1,1>2:0.5, with ; between rounds; or a file of edges")
              .instead_of("graph")
              .as_list()};
}

Graph::Graph(const Settings& settings) {
  const auto workers = static_cast<int>(settings.integer("workers"));
  for (const auto& edges : settings.has("edges") ? parse_edges(settings.text("edges"))
                                                 : named_graph(settings.text("graph"), workers)) {
    rounds_.push_back(weighed(edges, workers));
  }
  if (const auto alone = cut_off()) {
    throw InputError(
        "rule.edges has no path each way between workers 0 and {}, so they would never agree: add "
        "edges, or set workers to the graph's size",
        *alone);
  }
}

Graph::Round Graph::weighed(const std::vector<Edge>& edges, int workers) {
  const Arcs arcs = arcs_of(edges, workers);
  const bool directed = std::ranges::any_of(edges, &Edge::directed);
  std::map<int, int> degrees;
  for (const auto& [ends, weight] : arcs) ++degrees[ends.first];
  std::map<std::pair<int, int>, Neighbour> found;
  for (const auto& [ends, given] : arcs) {
    const auto [from, to] = ends;
    // Equal shares for a sender and its receivers, or else Metropolis' weights.
    const double weight =
        given.value_or(1.0 / (1 + std::max(degrees[from], directed ? 0 : degrees[to])));
    found[{from, to}].out = found[{to, from}].in = weight;
  }
  Round round(static_cast<std::size_t>(workers));
  for (const auto& [ends, weights] : found)
    round[static_cast<std::size_t>(ends.first)].push_back({ends.second, weights.in, weights.out});
  for (std::size_t worker = 0; worker < round.size(); ++worker) {
    if (const double given = sum_of(round[worker], &Neighbour::out); given > 1 + rounding) {
      throw InputError(
          "the weights in rule.edges make worker {} give away {:.4g} of its vector: keep that at 1 "
          "or less, or leave all weights out",
          worker, given);
    }
  }
  return round;
}

const std::vector<Graph::Neighbour>& Graph::neighbours(int worker, std::int64_t round) const {
  return rounds_[static_cast<std::size_t>(round) % rounds_.size()]
                [static_cast<std::size_t>(worker)];
}

template <class Holds>
bool Graph::for_all_workers(Holds holds) const {
  return std::ranges::all_of(rounds_,
                             [&](const Round& round) { return std::ranges::all_of(round, holds); });
}

bool Graph::is_symmetric() const {
  return for_all_workers([](const std::vector<Neighbour>& own) {
    return std::ranges::equal(own, own, {}, &Neighbour::in, &Neighbour::out);
  });
}

bool Graph::is_balanced() const {
  return for_all_workers([](const std::vector<Neighbour>& own) {
    return std::abs(sum_of(own, &Neighbour::in) - sum_of(own, &Neighbour::out)) < rounding;
  });
}

std::optional<int> Graph::cut_off(const std::vector<int>& without) const {
  for (const auto direction : {&Neighbour::out, &Neighbour::in}) {
    std::vector<bool> seen(rounds_.front().size());
    for (const int worker : without) seen.at(static_cast<std::size_t>(worker)) = true;
    const auto first_unseen = [&] {
      return static_cast<int>(std::ranges::find(seen, false) - seen.begin());
    };
    if (first_unseen() == workers()) return std::nullopt;
    for (std::vector open{first_unseen()}; !open.empty();) {
      const auto worker = static_cast<std::size_t>(open.back());
      open.pop_back();
      if (seen[worker]) continue;
      seen[worker] = true;
      for (const Round& round : rounds_) {
        for (const Neighbour& next : round[worker]) {
          if (next.*direction > 0) open.push_back(next.worker);
        }
      }
    }
    if (first_unseen() < workers()) return first_unseen();
  }
  return std::nullopt;
}

double Graph::mean_degree() const {
  std::size_t ends = 0;
  for (const Round& round : rounds_) {
    for (const auto& own : round) ends += own.size();
  }
  return static_cast<double>(ends) / workers();
}

}  // namespace parasol
