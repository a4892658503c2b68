#include "actors/executors/topology.hpp"

#include "actors/server/parameter_server.hpp"
#include "actors/server/peer_server.hpp"
#include "actors/worker/peer_worker.hpp"
#include "actors/worker/push_pull_worker.hpp"

namespace parasol {
namespace {

class ServerTopology final : public Topology {
  std::unique_ptr<Worker> make_worker(const Training& training, int id) const override {
    return std::make_unique<PushPullWorker>(training, id);
  }

  std::unique_ptr<Server> make_server(const Training& training, Recorder recorder,
                                      MetricsSink& metrics, std::vector<ServerState> states,
                                      ShardGroup& shards) const override {
    for (ServerState& state : states) {
      const auto index = static_cast<int>(shards.size());
      shards.try_emplace(index, training, index, std::move(state));
    }
    return std::make_unique<ParameterServer>(training, std::move(recorder), metrics, shards);
  }

  bool is_decentralised() const override { return false; }
};

class PeerTopology final : public Topology {
  std::unique_ptr<Worker> make_worker(const Training& training, int id) const override {
    return std::make_unique<PeerWorker>(training, id);
  }

  std::unique_ptr<Server> make_server(const Training& training, Recorder recorder,
                                      MetricsSink& metrics, std::vector<ServerState> states,
                                      ShardGroup& /*shards*/) const override {
    return std::make_unique<PeerServer>(training, std::move(recorder), metrics,
                                        std::make_unique<ServerState>(std::move(states.front())));
  }

  bool is_decentralised() const override { return true; }
};

}  // namespace

const Topology& Topology::of(const Training& training) {
  static const ServerTopology with_server;
  static const PeerTopology of_peers;
  if (training.peer) return of_peers;
  return with_server;
}

Workers Topology::make_workers(const Training& training) const {
  Workers workers;
  workers.reserve(static_cast<std::size_t>(training.workers()));
  for (int id = 0; id < training.workers(); ++id) workers.push_back(make_worker(training, id));
  return workers;
}

}  // namespace parasol
