#pragma once

// A worker's state is plain data: a checkpoint stores it, and it moves between nodes.

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "actors/protocol/messages.hpp"
#include "actors/protocol/to_device.hpp"
#include "optimizers/local/local_optimizer.hpp"

namespace parasol {

/// The part of a worker's state that a job owns while it trains.
struct Replica {
  Tensor weights;
  Tensor pulled;
  OptimizerState optimizer;
  TensorStore store;
  Cursor cursor;
  std::int64_t step = 0;
  /// The worker's estimate of the samples processed by all: its place in the schedule.
  std::int64_t schedule_position = 0;
  int live_workers = 1;
  /// As in Centre.
  double pace = 0;

  /// The rule has yet to see `pulled`.
  bool fresh_pull = false;
  Tensor buffers;
  TensorStore compression_errors;
  /// As in Centre.
  int borrowed = -1;
  std::int64_t generation = 0;
  std::int64_t window_samples = 0;
  double window_labels = 0;
  std::vector<StepRecord> window_steps;
  /// Measured under the real clock.
  WindowTiming window_timing;
  bool window_done = false;
  /// The commit, as Push holds it. Made by the job under commit-then-pull.
  Payload payload;
  std::vector<Payload> rest;
  std::vector<std::string> packed;
  /// What the rule or the model threw.
  std::string error;
  /// The same with its type, unless it was thrown in another process.
  std::exception_ptr exception;

  bool diverged() const;
  void begin_window();
};

/// All that a peer knows, beside the job that computes its gradients.
struct PeerState {
  Tensor replica;
  OptimizerState optimizer;
  TensorStore store;
  Numbers numbers;
  /// Messages that the peer has not yet accepted.
  std::vector<PeerMessage> parked;
  bool computing = false;
  Tensor gradient;
  WindowTiming timing;
  std::int64_t quota = 0;
  std::int64_t inputs = 0;
  std::int64_t steps = 0;
  std::int64_t schedule_position = 0;
  /// The most samples that it has heard of each peer having processed. Their sum is its place in
  /// the schedule. Empty unless the rate depends on it.
  std::vector<std::int64_t> known_samples;
  /// Changes of the replica: so far, and when the gradient was begun.
  std::int64_t version = 0;
  std::int64_t version_at_gradient = 0;
  /// Since the last commit.
  std::int64_t bytes_sent = 0;
};

struct WorkerState {
  enum class Phase : std::uint8_t { awaiting_start, training, awaiting_pull };

  /// When the previous window ended, or the worker first heard from the server.
  double idle_since = 0;
  /// Seconds on the network since then.
  double transfer = 0;

  // A PushPullWorker's.
  /// `awaiting_start` also covers a worker that is retired, crashed or yet to join.
  Phase phase = Phase::awaiting_start;
  /// Of the window that is yet to be committed.
  WindowTiming timing;

  /// A PeerWorker's.
  PeerState peer;
};

void for_each_tensor(Replica& replica, const TensorVisitor& visit);
void to_device(Replica& replica, c10::Device device);
void to_device(PeerState& peer, c10::Device device);

}  // namespace parasol
