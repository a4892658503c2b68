#include "actors/cluster/network.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

namespace parasol {

Nanoseconds later(Nanoseconds time, double seconds) {
  if (!(static_cast<double>(time) + seconds * 1e9 < 9e18)) {
    throw std::overflow_error("the simulated clock passed 280 years: shorten the cluster's times");
  }
  return time + std::llround(seconds * 1e9);
}

SimulatedNetwork::SimulatedNetwork(const Cluster& cluster)
    : cluster_(cluster),
      occupancy_{.cores = std::vector<Nanoseconds>(static_cast<std::size_t>(cluster.cores))} {}

Passage SimulatedNetwork::cross(Nanoseconds& link, Nanoseconds now, std::int64_t bytes) const {
  link = later(std::max(link, now), static_cast<double>(bytes) / cluster_.bytes_per_second);
  const Nanoseconds arrival = later(link, cluster_.latency_seconds);
  return {.due = arrival, .transfer_seconds = to_seconds(arrival - now)};
}

Passage SimulatedNetwork::upload(Nanoseconds now, std::int64_t bytes, double share) {
  Passage passage = cross(occupancy_.uplink, now, bytes);
  passage.due = occupancy_.server =
      later(std::max(occupancy_.server, passage.due), share * cluster_.server_seconds);
  return passage;
}

Passage SimulatedNetwork::from_peer(int sender, Nanoseconds now, std::int64_t bytes) {
  auto& links = occupancy_.peer_links;
  const auto index = static_cast<std::size_t>(sender);
  links.resize(std::max(links.size(), index + 1));
  return cross(links[index], now, bytes);
}

Passage SimulatedNetwork::download(Nanoseconds now, std::int64_t bytes) {
  return cross(occupancy_.downlink, now, bytes);
}

Nanoseconds SimulatedNetwork::next_free_core(Nanoseconds now) const {
  return occupancy_.cores.empty() ? now : std::max(now, occupancy_.cores.front());
}

void SimulatedNetwork::occupy_core(Nanoseconds until) {
  auto& cores = occupancy_.cores;
  if (cores.empty()) return;
  std::ranges::pop_heap(cores, std::greater());
  cores.back() = until;
  std::ranges::push_heap(cores, std::greater());
}

}  // namespace parasol
