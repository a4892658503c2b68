#include "actors/distributed/sequencer.hpp"

#include <utility>

namespace parasol {

Sequencer::Sequencer(const PeerLog& peer_log, int holders, std::function<void(Message)> pass)
    : holders_(holders), pass_(std::move(pass)) {
  for (const PeerRecord& record : peer_log.peers) events_passed_.push_back(record.events);
}

void Sequencer::add(Message message) {
  const int worker = worker_of(message);
  waiting_[worker].push_back(std::move(message));
  release();
}

void Sequencer::held(WorkerGeneration commit) {
  ++held_[commit];
  release();
}

std::vector<Message> Sequencer::drain() {
  std::vector<Message> left;
  for (auto& [worker, queue] : std::exchange(waiting_, {})) {
    for (Message& message : queue) left.push_back(std::move(message));
  }
  return left;
}

bool Sequencer::may_pass(const Message& message) {
  const auto passed = [&](int peer) -> std::int64_t& {
    return events_passed_.at(static_cast<std::size_t>(peer));
  };
  if (const auto* event = std::get_if<PeerEvent>(&message)) {
    if (event->cause >= 0 && passed(event->cause) < event->cause_number) return false;
    passed(event->worker) = event->number;
  } else if (const auto* push = std::get_if<Push>(&message); push != nullptr && !push->diverged()) {
    const WorkerGeneration commit(push->worker, push->generation);
    if (held_[commit] < holders_) return false;
    held_.erase(commit);
  }
  return true;
}

void Sequencer::release() {
  for (bool moved = true; moved;) {
    moved = false;
    for (auto& [worker, queue] : waiting_) {
      for (; !queue.empty() && may_pass(queue.front()); queue.pop_front()) {
        pass_(std::move(queue.front()));
        moved = true;
      }
    }
    std::erase_if(waiting_, [](const auto& entry) { return entry.second.empty(); });
  }
}

}  // namespace parasol
