#pragma once

#include <condition_variable>
#include <deque>

#include "actors/distributed/node_router.hpp"
#include "actors/server/server.hpp"

namespace parasol {

/// The server's requests to the shards and peers on other nodes.
class RemoteState final : public Remote {
 public:
  RemoteState(NodeLinks& links, const NodeRouter& router) : links_(links), router_(router) {}

  void announce(const ShardCommand& command) override;
  void collect(std::vector<ShardAck>& acks) override;
  Tensor fetch_slice(int shard) override;
  Tensor fetch_replica(int worker, std::int64_t number) override;

  void take_answer(ControlMessage answer);
  /// Some of the state is gone for good. Whoever waits for an answer throws.
  void mark_lost();
  bool is_lost() const { return lost_; }

 private:
  ControlMessage await_answer();

  NodeLinks& links_;
  const NodeRouter& router_;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::deque<ControlMessage> answers_;
  std::atomic<bool> lost_ = false;
};

}  // namespace parasol
