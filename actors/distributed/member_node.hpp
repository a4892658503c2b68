#pragma once

#include <optional>

#include "actors/distributed/node_router.hpp"
#include "actors/executors/real_time_scheduler.hpp"
#include "actors/server/shard_group.hpp"

namespace parasol {

StopReason loss_of_head(const std::string& reason);

/// Runs the actors of a node that has joined. It runs and quiesces as the head node says, and its
/// own thread has the node's shards follow the server's commands.
class MemberNode final : private Router, private Inbox::Listener {
 public:
  MemberNode(const ExecutorContext& run, ActorSystem& system, Inbox& inbox, LinkId head,
             const node_message::Setup& setup, std::function<int()> pending_signal);
  ~MemberNode() override;

  /// Returns how the head ended the run, or that it was lost.
  StopReason serve();

 private:
  void wait_until(const std::function<bool()>& condition);
  void poll(double seconds = 0);
  void handle(int node, ControlMessage& message);
  void on_closed(LinkId link, const std::string& reason);
  void carry_out(const node_message::Plan& plan);
  /// Dials the earlier nodes that this one must talk to.
  void connect(const node_message::Plan& plan);
  void follow(const ShardCommand& command);
  void hand_back();

  // On any thread.
  void send(Message message) override;
  bool hosts(int worker) const override { return router_.hosts(worker); }
  /// The server is on the head node, which sends Logged instead.
  void acknowledge(const PeerEvent& /*event*/, std::int64_t /*steps*/) override {}
  bool intercept(Arrival& arrival) override;
  void on_inbox() override { run_.control.nudge(); }
  void hold_slices(Message message);

  ExecutorContext run_;
  Inbox& inbox_;
  NodeLinks links_;
  NodeRouter router_;
  const node_message::Setup& setup_;
  std::function<int()> pending_signal_;
  bool signalled_ = false;

  ShardGroup shards_;
  std::vector<Event> carried_;
  bool go_ = false;
  bool quiesce_ = false;
  std::set<int> flushed_;
  /// Dialled, and yet to answer.
  std::set<int> greeted_;
  std::optional<StopReason> stop_;

  std::mutex mutex_;
  /// Commits' slices that wait for their command.
  std::map<WorkerGeneration, Push> held_;
  /// Peers' replicas that the head may ask for, by worker and event.
  std::map<std::pair<int, std::int64_t>, Tensor> replicas_;

  RealTimeScheduler scheduler_;
};

}  // namespace parasol
