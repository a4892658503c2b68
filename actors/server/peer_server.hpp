#pragma once

#include <memory>

#include "actors/server/server.hpp"

namespace parasol {

/// The server of a run of peers. No training passes through it: it starts them, logs their events,
/// each after that of its cause, and evaluates the mean of their replicas.
class PeerServer final : public Server {
 public:
  /// The state's centre stays the initial weights.
  PeerServer(const Training& training, Recorder recorder, MetricsSink& metrics,
             std::unique_ptr<ServerState> state);

  void handle(const Message& message, Context& context) override;
  std::vector<Table> tables() const override;
  ModelState model() override;
  bool is_whole() const override;
  void fetch_missing() override;

 private:
  void on(const PeerEvent& event, Context& context);
  void on(const Join& join, Context& context);
  void on(const Lost& lost, Context& context);
  /// Tells a peer its quota, and whether it is there.
  void start_peer(int worker, const Tensor& weights, Context& context);
  void note_replica(const PeerEvent& event);
  void count_commit(const PeerEvent& event);
  /// Of the peers that are present, or of all if none is.
  std::vector<const Tensor*> replicas() const;
  /// Exactly the replica, if all are equal.
  Tensor mean_of_replicas() const;

  void follow(const ShardCommand& command, Context& context) override;
  bool expects_input() const override {
    return log_.causes_pending > 0 || state_->workers.expected() > 0;
  }
  std::string awaited() const override;
  std::string weights_after(const ShardCommand& command) const override;
  /// Peers may have moved each other since the last commit.
  bool needs_final_evaluation() const override { return log_.moved_since_evaluation; }
  void on_evaluation() override { log_.moved_since_evaluation = false; }
  double measure_consensus(const Tensor& weights) override;

  std::unique_ptr<ServerState> state_;
  PeerLog& log_;
};

Input kind_of(const PeerEvent& event);

}  // namespace parasol
