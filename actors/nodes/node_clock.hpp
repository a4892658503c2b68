#pragma once

#include <map>
#include <mutex>
#include <set>

#include "actors/clocks/real_clock.hpp"
#include "actors/nodes/mailroom.hpp"
#include "actors/nodes/sequencer.hpp"

namespace parasol {

/// The real clock of one process among several. A message for an actor of this process is shared,
/// and any other goes straight to the node that needs it, a commit in slices.
class NodeClock : public RealClock, protected Mailroom::Listener {
 public:
  void send(Message message) override;

 protected:
  NodeClock(const Stage& stage, const Cluster& cluster, ActorSystem& system, Mailroom& mailroom,
            int node);

  bool hosts(int worker) const override { return node_of(worker) == node_; }
  void on_inbox() override { stage().control.nudge(); }

  /// A message, or slices of one, that has reached this node. On any thread.
  void receive(Message message);
  /// The same, if it is for the server or its shards.
  virtual void receive_for_server(Message message) = 0;
  /// A last look at an account that leaves this node.
  virtual void on_leaving(Account& /*account*/) {}

  /// At rest.
  void set_placement(Placement placement);
  const Placement& placement() const { return placement_; }
  int node_of(int worker) const { return placement_.workers.at(static_cast<std::size_t>(worker)); }
  /// The nodes with shards, the head included.
  const std::set<int>& shard_nodes() const { return shard_nodes_; }

  void add_link(int node, LinkId link);
  /// Its node, or -1.
  int remove_link(LinkId link);
  int node_at(LinkId link) const;
  std::map<int, LinkId> links() const;
  /// Does nothing if there is no link: the head will hear of that.
  void tell(int node, const Note& note);

 private:
  void forward(int node, Message message);
  void assemble(Centre centre);

  Mailroom& mailroom_;
  const int node_;
  Placement placement_;
  std::set<int> shard_nodes_;

  mutable std::mutex links_mutex_;
  std::map<int, LinkId> links_;
  std::map<LinkId, int> nodes_;

  std::mutex assembly_mutex_;
  std::map<WorkerLife, Centre> partial_centres_;
};

}  // namespace parasol
