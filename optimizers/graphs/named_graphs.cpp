#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "optimizers/graphs/edges.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// An edge from each worker to each of its `targets`, without loops and repeats.
template <class Targets>
std::vector<Edge> edges_to(int workers, bool directed, Targets targets) {
  std::set<std::pair<int, int>> pairs;
  for (int from = 0; from < workers; ++from) {
    for (const int to : targets(from)) {
      if (to != from)
        pairs.emplace(directed ? from : std::min(from, to), directed ? to : std::max(from, to));
    }
  }
  std::vector<Edge> edges;
  edges.reserve(pairs.size());
  for (const auto& [from, to] : pairs) edges.push_back({from, to, directed});
  return edges;
}

std::vector<Edge> shifts(int workers, bool directed, const std::vector<int>& distances) {
  return edges_to(workers, directed, [&](int from) {
    std::vector<int> targets = distances;
    for (int& target : targets) target = (from + target) % workers;
    return targets;
  });
}

std::vector<int> powers_of_two_below(int bound) {
  std::vector<int> powers;
  for (int power = 1; power < bound; power *= 2) powers.push_back(power);
  return powers;
}

/// As square as it can be.
std::vector<Edge> torus(int workers) {
  auto rows = static_cast<int>(std::sqrt(workers));
  while (workers % rows != 0) --rows;
  if (rows == 1 && workers > 3)
    throw InputError("{} workers fill no torus, as that is a prime: take another number", workers);
  const int columns = workers / rows;
  return edges_to(workers, false, [&](int from) {
    return std::vector{from - from % columns + (from + 1) % columns, (from + columns) % workers};
  });
}

std::vector<Edge> hypercube(int workers) {
  if (!std::has_single_bit(static_cast<unsigned>(workers)))
    throw InputError("a hypercube needs a power of two of workers, not {}", workers);
  return edges_to(workers, false, [&](int from) {
    std::vector<int> targets = powers_of_two_below(workers);
    for (int& target : targets) target ^= from;
    return targets;
  });
}

}  // namespace

const std::vector<std::string>& graph_names() {
  static const std::vector<std::string> names{"ring",
                                              "chain",
                                              "torus",
                                              "star",
                                              "tree",
                                              "hypercube",
                                              "exponential",
                                              "complete",
                                              "directed-ring",
                                              "directed-exponential",
                                              "one-peer-exponential"};
  return names;
}

EdgesByRound named_graph(std::string_view name, int workers) {
  const auto to_parent = [&](auto parent) {
    return EdgesByRound{edges_to(
        workers, false, [&](int from) { return std::vector{from == 0 ? 0 : parent(from)}; })};
  };
  const std::vector<int> powers = powers_of_two_below(workers);
  if (workers == 1) return EdgesByRound(1);
  if (name.ends_with("ring")) return {shifts(workers, name != "ring", {1})};
  if (name == "chain") return to_parent([](int from) { return from - 1; });
  if (name == "star") return to_parent([](int) { return 0; });
  if (name == "tree") return to_parent([](int from) { return (from - 1) / 2; });
  if (name == "torus") return {torus(workers)};
  if (name == "hypercube") return {hypercube(workers)};
  EdgesByRound rounds;
  if (name == "complete") {
    rounds.emplace_back();
    for (int from = 0; from < workers; ++from) {
      for (int to = from + 1; to < workers; ++to) rounds.back().push_back({from, to});
    }
  } else if (name == "one-peer-exponential") {
    for (const int power : powers) rounds.push_back(shifts(workers, true, {power}));
  } else {
    rounds.push_back(shifts(workers, name != "exponential", powers));
  }
  return rounds;
}

}  // namespace parasol
