#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "actors/server/server_state.hpp"

namespace parasol {

/// Names a commit or an answer on its way: a worker has at most one of each in one generation.
using WorkerGeneration = std::pair<int, std::int64_t>;

/// Holds the server's inputs back until it may take them: a commit until every shard has its slice,
/// and a peer's event until that of its cause has passed. Each worker's keep their order.
class Sequencer {
 public:
  Sequencer() = default;
  /// `holders` is the number of other nodes with shards.
  Sequencer(const PeerLog& peer_log, int holders, std::function<void(Message)> pass);

  void add(Message message);
  /// One more node holds its slices.
  void held(WorkerGeneration commit);
  /// Hands over what still waits.
  std::vector<Message> drain();

 private:
  bool may_pass(const Message& message);
  void release();

  int holders_ = 0;
  std::function<void(Message)> pass_;
  std::map<int, std::deque<Message>> waiting_;
  std::map<WorkerGeneration, int> held_;
  /// By peer.
  std::vector<std::int64_t> events_passed_;
};

}  // namespace parasol
