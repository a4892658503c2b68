#pragma once

#include <condition_variable>

#include "actors/nodes/node_clock.hpp"
#include "actors/nodes/reception.hpp"

namespace parasol {

/// The head's clock. At rest it holds every shard and every message, as a run in one process does,
/// and only the workers stay on their nodes. Nodes come and go at rest alone, so no message is ever
/// on its way to an actor that has moved.
class HeadClock final : public NodeClock, private Remote {
 public:
  HeadClock(const Stage& stage, const Cluster& cluster, ActorSystem& system, Reception& reception);
  ~HeadClock() override;

  void run_until_halted() override;
  bool gather() override;
  Attributes measurements() const override;
  void send(Message message) override;
  void acknowledge(const Account& account, std::int64_t steps) override;

 private:
  void set_out();
  void call_in();
  /// Gives every commit its slices back, and every account its replica.
  void make_whole(std::vector<Event>& events);
  /// Waits for a Done from every node that is not lost.
  void await_nodes();
  void attend() override;
  void handle(int node, Note& note);
  void on_ending(int node, const Ending& ending);
  void on_trouble(int node, const note::Trouble& trouble);

  // Membership, in head_membership.cpp.
  /// Deals with the nodes that are lost.
  void bury();
  /// Logs the loss of the node's workers, and forgets their messages.
  void lose_workers_of(int node, bool returns);
  /// Takes in the nodes that are ready, lets those go that want to, and places workers and shards.
  Placement regroup();
  void set_vital(std::set<int> nodes);
  std::map<int, int> threads_by_node() const;
  /// Whether the run cannot go on without the node.
  bool is_vital(int node) const;
  std::string name_of_node(int node) const;
  std::string loss_of(int node, const std::string& reason) const;
  void log(const std::string& event);

  // On the I/O thread and the server's.
  bool intercept(Arrival& arrival) override;
  void receive_for_server(Message message) override;
  void announce(const Order& order) override;
  void collect(std::vector<ShardTally>& tallies) override;
  Tensor fetch_slice(int shard) override;
  Tensor fetch_replica(int worker, std::int64_t number) override;
  Note await_answer();
  void break_off(const std::string& reason);

  Reception& reception_;
  Server& server_;
  std::atomic<bool> spread_ = false;
  /// Whether this process has every worker as it now is.
  bool gathered_ = true;
  std::set<int> awaited_;
  /// The nodes that have been told to stop, with the signal.
  std::map<int, int> leaving_;
  std::vector<Event> handed_back_;
  std::string history_;
  /// Of all nodes that train, as of the last placement.
  std::int64_t node_threads_ = 0;

  std::mutex sequencer_mutex_;
  Sequencer sequencer_;

  mutable std::mutex answers_mutex_;
  std::condition_variable answered_;
  std::deque<Note> answers_;
  std::map<int, std::string> names_;
  std::set<int> vital_;
  /// The run's state can no longer be put together.
  std::atomic<bool> broken_ = false;
};

}  // namespace parasol
