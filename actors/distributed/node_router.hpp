#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "actors/distributed/node_links.hpp"
#include "actors/distributed/sequencer.hpp"

namespace parasol {

/// Sends each message straight to the node that needs it, a commit in slices. One for this process
/// is shared, and not copied.
class NodeRouter {
 public:
  /// For what has reached this node. They are called on any thread.
  struct Receivers {
    std::function<void(Message)> worker;
    /// A commit may hold only the slices of this node's shards.
    std::function<void(Message)> server;
  };

  NodeRouter(NodeLinks& links, int node, int workers, Receivers receivers);

  void send(Message message);
  /// A message, or slices of one, from this node or another.
  void receive(Message message);

  /// While the run is quiescent.
  void set_placement(Placement placement);
  const Placement& placement() const { return placement_; }
  int node_of(int worker) const { return placement_.workers.at(static_cast<std::size_t>(worker)); }
  bool hosts(int worker) const { return node_of(worker) == node_; }
  /// The nodes with shards, the head included.
  const std::set<int>& shard_nodes() const { return shard_nodes_; }

 private:
  void forward(int node, Message message);
  void assemble(Centre centre);

  NodeLinks& links_;
  const int node_;
  Receivers receivers_;
  Placement placement_;
  std::set<int> shard_nodes_;

  std::mutex assembly_mutex_;
  std::map<WorkerGeneration, Centre> partial_centres_;
};

}  // namespace parasol
