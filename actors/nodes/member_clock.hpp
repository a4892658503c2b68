#pragma once

#include <optional>

#include "actors/nodes/node_clock.hpp"

namespace parasol {

Ending loss_of_head(const std::string& reason);

/// The clock of a node that has joined. It moves and rests as the head says, and its own thread
/// has the node's shards follow the head's orders.
class MemberClock final : public NodeClock {
 public:
  MemberClock(const Stage& stage, const Cluster& cluster, ActorSystem& system, Mailroom& mailroom,
              LinkId head, const note::Setup& setup, std::function<int()> pending_signal);
  ~MemberClock() override;

  /// Returns how the head ended the run, or that it was lost.
  Ending serve();

 private:
  void wait_until(const std::function<bool()>& condition);
  void attend() override { attend_for(0); }
  void attend_for(double seconds);
  void handle(int node, Note& note);
  void on_closed(LinkId link, const std::string& reason);
  void carry_out(const note::Plan& plan);
  /// Dials the earlier nodes that this one must talk to.
  void connect(const note::Plan& plan);
  void follow(const Order& order);
  void hand_back();

  bool intercept(Arrival& arrival) override;
  void receive_for_server(Message message) override;
  void on_leaving(Account& account) override;

  Mailroom& mailroom_;
  const note::Setup& setup_;
  std::function<int()> pending_signal_;
  bool signalled_ = false;

  ShardGroup shards_;
  std::vector<Event> carried_;
  bool go_ = false;
  bool rest_ = false;
  std::set<int> flushed_;
  /// Dialled, and yet to answer.
  std::set<int> greeted_;
  std::optional<Ending> ending_;

  std::mutex mutex_;
  /// Commits' slices that wait for their order.
  std::map<WorkerLife, Push> held_;
  /// Peers' replicas that the head may ask for, by worker and account.
  std::map<std::pair<int, std::int64_t>, Tensor> shelf_;
};

}  // namespace parasol
