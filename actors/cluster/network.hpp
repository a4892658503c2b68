#pragma once

#include <cstdint>
#include <vector>

#include "actors/cluster/cluster.hpp"

namespace parasol {

/// Simulated time is an integer, so that equal durations tie exactly.
using Nanoseconds = std::int64_t;

/// `seconds` after `time`. Throws std::overflow_error beyond about 280 years.
Nanoseconds later(Nanoseconds time, double seconds);

inline Nanoseconds to_nanoseconds(double seconds) { return later(0, seconds); }
inline double to_seconds(Nanoseconds time) { return static_cast<double>(time) / 1e9; }

/// Until when each thing that workers share is taken.
struct Occupancy {
  Nanoseconds uplink = 0;
  Nanoseconds downlink = 0;
  Nanoseconds server = 0;
  /// A heap with the earliest first.
  std::vector<Nanoseconds> cores{};
  /// Each peer's own link, once a peer has sent.
  std::vector<Nanoseconds> peer_links{};
  /// Under processor sharing, when the server is done with each commit that it holds, as a heap
  /// with the earliest first; and with each worker's last.
  std::vector<Nanoseconds> held{};
  std::vector<Nanoseconds> last_served{};
};

struct Passage {
  /// When the receiver acts on the message.
  Nanoseconds due = 0;
  /// Queueing for the link, sending and latency; not the wait for the server.
  double transfer_seconds = 0;
};

/// The simulated resources that workers queue for, first come first served. Calls must come in the
/// order of their times.
class SimulatedNetwork {
 public:
  /// With `regional_servers`, a worker talks to a server in its own region.
  SimulatedNetwork(const Cluster& cluster, bool regional_servers);

  /// Shards have a link and a CPU each, and follow one order, so the largest slice decides.
  /// `share` is its part of a commit's server time: 0 for a pull.
  Passage upload(int worker, Nanoseconds now, std::int64_t bytes, double share);
  Passage download(int worker, Nanoseconds now, std::int64_t bytes);
  Passage from_peer(int sender, int receiver, Nanoseconds now, std::int64_t bytes);
  /// Each is a region, or -1 for the top server.
  Passage between_servers(int from, int to, Nanoseconds now, std::int64_t bytes);

  Nanoseconds next_free_core(Nanoseconds now) const;
  /// Takes that core.
  void occupy_core(Nanoseconds until);

  Occupancy& occupancy() { return occupancy_; }
  const Occupancy& occupancy() const { return occupancy_; }

 private:
  /// The way between two regions. Nobody else queues for it.
  Passage travel(int from, int to, Nanoseconds now, std::int64_t bytes) const;
  Passage on_servers_link(bool up, Nanoseconds now, std::int64_t bytes);
  /// When a message that takes the server `seconds` on its own is done.
  Nanoseconds serve_shared(int worker, Nanoseconds arrival, double seconds);
  int server_of(int worker) const;

  const Cluster& cluster_;
  bool regional_servers_;
  Occupancy occupancy_;
};

}  // namespace parasol
