#include "actors/distributed/remote_state.hpp"

namespace parasol {

void RemoteState::take_answer(ControlMessage answer) {
  const std::scoped_lock lock(mutex_);
  answers_.push_back(std::move(answer));
  answered_.notify_all();
}

void RemoteState::mark_lost() {
  const std::scoped_lock lock(mutex_);
  lost_ = true;
  answered_.notify_all();
}

ControlMessage RemoteState::await_answer() {
  std::unique_lock lock(mutex_);
  answered_.wait(lock, [&] { return !answers_.empty() || lost_; });
  if (lost_) throw std::runtime_error("a node that it needs is gone");
  ControlMessage answer = std::move(answers_.front());
  answers_.pop_front();
  return answer;
}

void RemoteState::announce(const ShardCommand& command) {
  for (const int node : router_.shard_nodes()) links_.tell(node, command);
}

void RemoteState::collect(std::vector<ShardAck>& acks) {
  while (std::ssize(acks) < std::ssize(router_.placement().shards)) {
    const auto more = std::get<std::vector<ShardAck>>(await_answer());
    acks.insert(acks.end(), more.begin(), more.end());
  }
}

Tensor RemoteState::fetch_slice(int shard) {
  links_.tell(router_.placement().shards.at(static_cast<std::size_t>(shard)),
              node_message::WantSlice{shard});
  return std::get<node_message::Wanted>(await_answer()).tensor;
}

Tensor RemoteState::fetch_replica(int worker, std::int64_t number) {
  links_.tell(router_.node_of(worker), node_message::WantReplica{worker, number});
  return std::get<node_message::Wanted>(await_answer()).tensor;
}

}  // namespace parasol
