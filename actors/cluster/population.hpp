#pragma once

// The clients that workers train for, in turn. All that is known of one follows from the seed and
// its number, so an idle client costs nothing.

#include <cstdint>
#include <vector>

#include "actors/cluster/cluster.hpp"

namespace parasol {

struct Population {
  /// 0 if each worker has data of its own.
  int clients = 0;
  /// Each client has a chance to be available in a round: log-uniform, from this to 1.
  double least_availability = 1;
  /// The chance that a client's commit is lost on its way.
  double dropout = 0;
  /// Seconds from a client's being answered until the server gives up on it.
  double deadline = never;
  /// For the simulator alone. The spreads are sigmas of log-normal factors with a median of 1.
  double speed_spread = 0;
  double bytes_per_second = never;
  double bandwidth_spread = 0;
  /// The bytes of clients' state that stay in memory; negative for a quarter of what is free.
  double memory = -1;
  /// It takes the run's.
  std::int64_t seed = 0;

  /// That many different clients. A smaller cohort is the beginning of a larger one. Only if too
  /// few are available does it hold others too.
  std::vector<int> cohort(std::int64_t round, int size) const;
  /// In a round, on average.
  double available_clients() const;
  bool drops_out(int client, std::int64_t round) const;
  double speed_of(int client) const;
  /// On the client's own link, either way.
  double transfer_seconds(int client, std::int64_t bytes) const;
};

}  // namespace parasol
