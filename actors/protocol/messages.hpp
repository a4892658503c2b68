#pragma once

// All that a worker or the server can learn. `worker` is the worker that a message concerns,
// whether it is the sender or the receiver. A tensor in a message is never changed.

#include <array>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <variant>
#include <vector>

#include "data/datasets/batch_plan.hpp"
#include "optimizers/peer.hpp"

namespace parasol {

struct StepRecord {
  double loss = 0;
  double accuracy = 0;
  double lr = 0;
  double time = 0;
  /// The replica after the step; 2-D problems only.
  std::array<double, 2> position{};

  void set_position(const Tensor& replica) {
    const Tensor point = replica.scalar_type() == at::kDouble ? replica : replica.to(at::kDouble);
    position = {point.const_data_ptr<double>()[0], point.const_data_ptr<double>()[1]};
  }
};

/// Seconds. Waiting and transfer together fill the gap since the worker's previous window.
struct WindowTiming {
  double start = 0;
  double computing = 0;
  /// The part of `computing` that is due to slow speed, straggling or a pause.
  double slowed = 0;
  double waiting = 0;
  double transfer = 0;
};

/// A client of the population, in one round. Its state travels with it at no cost, since it would
/// really stay on the client.
struct Client {
  /// -1 without a population.
  int id = -1;
  /// Of the cohort that it was drawn with.
  std::int64_t round = 0;
  TensorStore store{};
  TensorStore compression_errors{};
};

/// To a worker: the answer to a pull, and all else it needs from shared state.
struct Centre {
  int worker = 0;
  /// Shard 0's slice. Without a tensor if there is a `reply`.
  Tensor weights;
  /// Samples committed by all workers so far.
  std::int64_t samples = 0;
  int live_workers = 0;
  /// Where the worker's last commit left it. A worker that lost its memory carries on from here.
  Cursor cursor;
  std::int64_t step = 0;
  /// Seconds that the request and this answer spent on the network.
  double transfer = 0;
  /// The other shards' slices. One that comes from another node is without a tensor until then.
  std::vector<Tensor> rest{};
  /// For a worker that has none yet.
  Tensor buffers{};
  /// The absent worker whose data `cursor` belongs to, or -1.
  int borrowed = -1;
  /// After the next commit, wait to be told what to train on.
  bool then_wait = false;
  /// Counts the worker's restarts. Messages of an earlier generation are ignored.
  std::int64_t generation = 0;
  /// See pace.hpp. If it is 0, `live_workers` stands in.
  double pace = 0;
  std::int64_t version = 0;
  /// False if the worker starts afresh, or has missed something.
  bool answers_commit = false;
  /// Of Rule::reply(), and of Rule::first_store().
  Payload reply{};
  TensorStore store{};
  /// Whom to train for.
  Client client{};

  /// What one shard sends.
  std::int64_t bytes(int shard) const {
    const Tensor& own = const_cast<Centre&>(*this).slice(shard);
    return own.defined() ? static_cast<std::int64_t>(own.nbytes()) + bytes_in(store)
                         : reply.bytes();
  }
  Tensor& slice(int shard) {
    return shard == 0 ? weights : rest.at(static_cast<std::size_t>(shard - 1));
  }
  std::vector<Tensor> slices() const {
    std::vector<Tensor> all{weights};
    all.insert(all.end(), rest.begin(), rest.end());
    return all;
  }
};

/// To a worker: its window is over, and the replica is its own again.
struct Trained {
  int worker = 0;
  WindowTiming timing{};
  /// When each step ended, if the clock knows better than the job.
  std::vector<double> step_times{};
  std::int64_t generation = 0;
};

/// To a worker: forget everything.
struct Crash {
  int worker = 0;
};

/// To the server: a pull on its own, ahead of a commit.
struct Pull {
  int worker = 0;
  double transfer = 0;
  std::int64_t generation = 0;
};

/// To the server: a window's result. Under commit-then-pull it is also the next pull.
struct Push {
  int worker = 0;
  /// With shard 0's slice. Without a tensor if the window ended in a loss that is not finite.
  Commit commit{};
  std::vector<StepRecord> steps{};
  WindowTiming timing{};
  double transfer = 0;
  /// The other shards' slices. Across nodes, each node is sent only those that it needs.
  std::vector<Payload> rest{};
  /// The names of the tensors that are compressed; the main one's is empty.
  std::vector<std::string> packed{};
  Tensor buffers{};
  std::int64_t generation = 0;
  /// Whether the worker has begun its next window, on its own part of the data.
  bool trains_on = false;
  /// The elements that the main tensor had, if it is compressed and not one for each weight.
  std::int64_t packed_size = 0;
  /// With its state after the window.
  Client client{};

  bool diverged() const { return !commit.tensor.defined(); }
  Payload& slice(int shard) {
    return shard == 0 ? commit : rest.at(static_cast<std::size_t>(shard - 1));
  }
  const Payload& slice(int shard) const { return const_cast<Push&>(*this).slice(shard); }
};

/// To the server: a worker arrives late, or returns.
struct Join {
  int worker = 0;
};

/// To the server: a worker has crashed.
struct Lost {
  int worker = 0;
  bool returns = false;
};

/// To the server, from itself: a rule's timer has run out, or one server's message reaches another.
struct Due {
  static constexpr int worker = -1;

  /// Of one of ServerState::deferred.
  std::int64_t id = 0;
  /// A timer's, until the executor has taken it.
  double seconds = 0;
  /// A message's, as in ServerHost::send().
  int from = 0;
  int to = 0;
  std::int64_t bytes = 0;

  bool is_timer() const { return from == to; }
};

/// To a peer: the run begins, its budget is raised, or it crashes or returns.
struct PeerStart {
  int worker = 0;
  /// The samples that it may train on.
  std::int64_t quota = 0;
  /// At the beginning, and when it returns.
  Tensor weights{};
  Tensor buffers{};
  bool absent = false;
  /// The epochs or steps of each worker, which the quota follows from.
  double length = std::numeric_limits<double>::infinity();
};

/// To a peer: what another has sent it.
struct PeerMessage {
  int worker = 0;
  int from = 0;
  /// Of the sender's input that led to it.
  std::int64_t number = 0;
  Letter letter{};
  double transfer = 0;
  /// The sender's PeerState::known_samples.
  std::vector<std::int64_t> known_samples{};

  std::int64_t bytes() const {
    return letter.tensor.defined() ? static_cast<std::int64_t>(letter.tensor.nbytes()) : 0;
  }
};

/// To the server: what a peer did with one input.
struct PeerEvent {
  static constexpr int by_job = -1;
  static constexpr int by_server = -2;

  int worker = 0;
  /// Counts the peer's inputs from 1.
  std::int64_t number = 0;
  /// A message's sender, with PeerMessage::number, or one of the two above.
  int cause = 0;
  std::int64_t cause_number = 0;
  /// The messages and jobs that it led to. Each will have an event of its own.
  std::int64_t effects = 0;

  bool moved = false;
  /// If it moved. A large one stays on its node until the server asks for it.
  Tensor replica{};
  std::uint32_t hash = 0;
  bool finite = true;

  /// Empty unless a step ended, which the rest describes.
  std::vector<StepRecord> steps{};
  Commit commit{};
  std::int64_t version = 0;
  double distance = 0;
  double norm = 0;
  /// Also without a step, if none will follow.
  std::int64_t bytes = 0;
  WindowTiming timing{};
  Tensor buffers{};
};

/// Checkpoints store the index of the alternative: add new ones at the end.
using Message = std::variant<Centre, Trained, Crash, Pull, Push, Join, Lost, PeerMessage, PeerEvent,
                             PeerStart, Due>;

inline int worker_of(const Message& message) {
  return std::visit([](const auto& content) { return content.worker; }, message);
}

template <class... Kinds, class Variant>
bool holds_any(const Variant& variant) {
  return (std::holds_alternative<Kinds>(variant) || ...);
}

inline bool goes_to_worker(const Message& message) {
  return holds_any<Centre, Trained, Crash, PeerMessage, PeerStart>(message);
}

/// Calls `handle` with the message's content, which must be one of the `Accepted`.
template <class... Accepted, class Variant, class Handle>
void dispatch(Variant& message, Handle handle) {
  const auto offer = [&](auto* content) {
    if (content != nullptr) handle(*content);
    return content != nullptr;
  };
  if (!(offer(std::get_if<Accepted>(&message)) || ...)) {
    throw std::logic_error("it got a message that belongs to another topology");
  }
}

}  // namespace parasol
