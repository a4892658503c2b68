#pragma once

#include <memory>
#include <vector>

#include "actors/server/server.hpp"
#include "actors/server/shard_group.hpp"
#include "actors/worker/worker.hpp"

namespace parasol {

/// Who exchanges with whom: a kind of worker, and the kind of server that goes with it.
class Topology {
 public:
  /// The one that the training's rule is written for.
  static const Topology& of(const Training& training);
  virtual ~Topology() = default;

  Workers make_workers(const Training& training) const;
  /// Puts the server's shards, if it has any, into `shards`. `states` has an entry for each.
  virtual std::unique_ptr<Server> make_server(const Training& training, Recorder recorder,
                                              MetricsSink& metrics, std::vector<ServerState> states,
                                              ShardGroup& shards) const = 0;
  /// Whether workers send to each other, and hold the only copy of the result.
  virtual bool is_decentralised() const = 0;

 private:
  virtual std::unique_ptr<Worker> make_worker(const Training& training, int id) const = 0;
};

}  // namespace parasol
