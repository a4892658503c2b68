#include "actors/cluster/network.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

#include "actors/cluster/durations.hpp"

namespace parasol {

Nanoseconds later(Nanoseconds time, double seconds) {
  if (!(static_cast<double>(time) + seconds * 1e9 < 9e18)) {
    throw std::overflow_error("the simulated clock passed 280 years: shorten the cluster's times");
  }
  return time + std::llround(seconds * 1e9);
}

namespace {

Passage cross(Nanoseconds& link, const Route& route, Nanoseconds now, std::int64_t bytes) {
  link = later(std::max(link, now), static_cast<double>(bytes) / route.bytes_per_second);
  const Nanoseconds arrival = later(link, route.latency_seconds);
  return {.due = arrival, .transfer_seconds = to_seconds(arrival - now)};
}

Route route_between(const Cluster& cluster, int from, int to) {
  if (cluster.routes.empty()) return {cluster.latency_seconds, cluster.bytes_per_second};
  return cluster.routes[static_cast<std::size_t>(from)][static_cast<std::size_t>(to)];
}

}  // namespace

SimulatedNetwork::SimulatedNetwork(const Cluster& cluster, bool regional_servers)
    : cluster_(cluster),
      regional_servers_(regional_servers),
      occupancy_{.cores = std::vector<Nanoseconds>(static_cast<std::size_t>(cluster.cores))} {}

Passage SimulatedNetwork::travel(int from, int to, Nanoseconds now, std::int64_t bytes) const {
  Nanoseconds own = 0;
  return cross(own, route_between(cluster_, from, to), now, bytes);
}

Passage SimulatedNetwork::on_servers_link(bool up, Nanoseconds now, std::int64_t bytes) {
  const double rate =
      (up ? cluster_.upload : cluster_.download).value_or(cluster_.bytes_per_second);
  return cross(up ? occupancy_.uplink : occupancy_.downlink, {cluster_.latency_seconds, rate}, now,
               bytes);
}

int SimulatedNetwork::server_of(int worker) const {
  return regional_servers_ ? cluster_.region_of(worker) : cluster_.server_region;
}

Passage SimulatedNetwork::upload(int worker, Nanoseconds now, std::int64_t bytes, double share) {
  if (!cluster_.routes.empty())
    return travel(cluster_.region_of(worker), server_of(worker), now, bytes);
  Passage passage = on_servers_link(/*up=*/true, now, bytes);
  const double seconds = share * cluster_.server_seconds;
  if (cluster_.processor_sharing) {
    passage.due = serve_shared(worker, passage.due, seconds);
  } else {
    passage.due = occupancy_.server = later(std::max(occupancy_.server, passage.due), seconds);
  }
  return passage;
}

Nanoseconds SimulatedNetwork::serve_shared(int worker, Nanoseconds arrival, double seconds) {
  const auto index = static_cast<std::size_t>(worker);
  occupancy_.last_served.resize(std::max(occupancy_.last_served.size(), index + 1));
  // A worker's messages keep their order.
  Nanoseconds& due = occupancy_.last_served[index];
  due = std::max(due, arrival);
  if (seconds == 0) return due;

  auto& held = occupancy_.held;
  for (; !held.empty() && held.front() <= arrival; held.pop_back())
    std::ranges::pop_heap(held, std::greater());
  // The load is taken on arrival, so that no later commit moves this one's end.
  const double work = seconds * static_cast<double>(held.size() + 1) *
                      draw_server_jitter(cluster_, worker, arrival);
  due = std::max(due, later(arrival, stretched(cluster_, worker, to_seconds(arrival), work)));
  held.push_back(due);
  std::ranges::push_heap(held, std::greater());
  return due;
}

Passage SimulatedNetwork::download(int worker, Nanoseconds now, std::int64_t bytes) {
  if (cluster_.routes.empty()) return on_servers_link(/*up=*/false, now, bytes);
  return travel(server_of(worker), cluster_.region_of(worker), now, bytes);
}

Passage SimulatedNetwork::from_peer(int sender, int receiver, Nanoseconds now, std::int64_t bytes) {
  auto& links = occupancy_.peer_links;
  const auto index = static_cast<std::size_t>(sender);
  links.resize(std::max(links.size(), index + 1));
  const Route route =
      route_between(cluster_, cluster_.region_of(sender), cluster_.region_of(receiver));
  return cross(links[index], route, now, bytes);
}

Passage SimulatedNetwork::between_servers(int from, int to, Nanoseconds now, std::int64_t bytes) {
  if (cluster_.routes.empty()) return on_servers_link(/*up=*/from >= 0, now, bytes);
  const int top = cluster_.server_region;
  return travel(from < 0 ? top : from, to < 0 ? top : to, now, bytes);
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
