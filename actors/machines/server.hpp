#pragma once

#include <vector>

#include "actors/logging/recorder.hpp"
#include "actors/machines/shard_group.hpp"

namespace parasol {

/// The server's way to what other processes hold. A call waits for its answer, and throws if the
/// node is lost first.
class Remote {
 public:
  virtual ~Remote() = default;
  /// Does not wait.
  virtual void announce(const Order& order) = 0;
  virtual void collect(std::vector<ShardTally>& tallies) = 0;

  virtual Tensor fetch_slice(int shard) = 0;
  /// The peer's replica as of its account with this number.
  virtual Tensor fetch_replica(int worker, std::int64_t number) = 0;
};

/// Puts all inputs into one order, has every shard follow it, logs it, and ends the run. That order
/// alone decides a run's result. For peers it holds no centre, and only keeps their accounts.
class Server final {
 public:
  /// `states` has one entry for each shard.
  Server(const Training& training, Recorder recorder, std::vector<ServerState> states);

  /// The states before version 0 is served. `absent` workers will join later.
  static std::vector<ServerState> initial_states(const Training& training,
                                                 const std::vector<int>& absent);

  // The session's own orders, given while no message is being handled.
  void start(double length, Context& context);
  /// Raises the epochs or steps, and calls retired workers back.
  void extend(double length, Context& context);
  /// Lets the rule flush what it holds, and evaluates the result.
  void finish(Context& context);
  /// Ends the run if nothing is left to do.
  void check_for_end(Context& context) const;

  void handle(const Pull& pull, Context& context);
  void handle(const Push& push, Context& context);
  void handle(const Join& join, Context& context);
  void handle(const Lost& lost, Context& context);
  void handle(const Account& account, Context& context);

  /// Logs each worker's totals.
  void record_workers(Context& context);

  /// Shard 0's, which also has the counts and the buffers.
  const ServerState& state() const { return shards_.begin()->second.state(); }
  /// Of the centre after the last input; for peers, of the last account's replica.
  std::uint32_t hash() const { return hash_; }
  /// The whole centre, or the replicas' mean.
  ModelState model();
  /// Whether model() needs no other process.
  bool is_whole() const;

  /// Shards other than 0 may be taken out while `remote` stands in for them.
  ShardGroup& shards() { return shards_; }
  void set_remote(Remote* remote) { remote_ = remote; }
  /// Fetches the peers' replicas that accounts only spoke of.
  void fetch_replicas();

 private:
  ServerState& lead() { return shards_.begin()->second.state(); }
  ShardTally give(Order order, const Push* push, Context& context);
  void log(const Order& order, const ShardTally& tally, Context& context, int cause = 0);
  void count_steps(int worker, const std::vector<StepRecord>& steps, const Tensor& buffers,
                   Context& context);
  void end_in_divergence(int worker, const std::vector<StepRecord>& steps, std::int64_t staleness,
                         Context& context);
  void evaluate(Context& context);
  bool evaluation_due() const;
  Snapshot snapshot(Context& context);
  bool snapshot_due() const;

  const Training& training_;
  Recorder recorder_;
  ShardGroup shards_;
  Remote* remote_ = nullptr;
  std::uint32_t hash_ = 0;
  std::int64_t logged_version_ = 0;
  std::vector<ShardTally> tallies_;
};

}  // namespace parasol
