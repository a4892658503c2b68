#pragma once

#include "actors/distributed/membership.hpp"
#include "actors/distributed/remote_state.hpp"
#include "actors/executors/real_time_scheduler.hpp"
#include "actors/server/shard_group.hpp"

namespace parasol {

/// Executes a run across nodes, on the head node. While the run is quiescent this process holds
/// every shard and every message, and only the workers stay on their nodes. Nodes come and go only
/// then, so no message is ever on its way to an actor that has moved.
class HeadNode final : public Executor, private Router, private Inbox::Listener {
 public:
  /// `saved` is empty for a new run.
  HeadNode(const ExecutorContext& run, ActorSystem& system, Server& server, ShardGroup& shards,
           Membership& membership, std::optional<ExecutorState> saved);
  ~HeadNode() override;

  Context& context() override { return scheduler_; }
  void run_until_halted() override;
  std::optional<ExecutorState> save() override;
  Attributes measurements() const override;

 private:
  /// Hands workers, shards and messages to their nodes, and sets all running.
  void distribute();
  /// Takes in the nodes that are ready, lets those go that want to, and places workers and shards.
  Placement regroup();
  /// Stops the nodes, and takes their shards and messages back.
  void recall();
  /// Gives every commit its slices back, and every peer's event its replica.
  void make_whole(std::vector<Event>& events);
  /// Waits for a Done from every node that is not lost.
  void await_nodes();
  void poll(double seconds = 0);
  void handle(int node, ControlMessage& message);
  void on_stop(int node, const StopReason& stop);
  void on_trouble(int node, const node_message::Trouble& trouble);
  void remove_lost();
  /// Logs the loss of the node's workers, and forgets their messages.
  void lose_workers_of(int node, bool returns);
  void log(const std::string& change);

  // On any thread.
  void send(Message message) override;
  bool hosts(int worker) const override { return router_.hosts(worker); }
  void acknowledge(const PeerEvent& event, std::int64_t steps) override;
  bool intercept(Arrival& arrival) override;
  void on_inbox() override { run_.control.nudge(); }
  void sequence(Message message);
  /// Fails the run, whose state can no longer be put together.
  void break_off(const std::string& reason);

  ExecutorContext run_;
  Server& server_;
  ShardGroup& shards_;
  Membership& membership_;
  NodeLinks& links_;
  NodeRouter router_;
  RemoteState remote_;
  const bool decentralised_;

  std::atomic<bool> distributed_ = false;
  /// Whether this process has every worker as it now is.
  bool gathered_ = true;
  std::set<int> awaited_;
  std::vector<Event> handed_back_;
  std::string history_;
  /// Of all nodes that train, as of the last placement.
  std::int64_t node_threads_ = 0;

  std::mutex sequencer_mutex_;
  Sequencer sequencer_;
  RealTimeScheduler scheduler_;
};

}  // namespace parasol
