#pragma once

// A worker's state is plain data: a checkpoint stores it, and it moves between nodes.

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "actors/cluster/cluster.hpp"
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

  /// The server's answer, which the rule has yet to see.
  bool fresh_pull = false;
  Centre answer;
  /// The steps of this window after which it will.
  std::int64_t delay = 0;
  /// The window has begun without that answer, so the job stops there.
  bool awaits_answer = false;
  /// The steps that it took before such a stop.
  std::int64_t steps_before_stop = 0;
  /// Of the last answer that the rule has seen.
  std::int64_t version = 0;
  Tensor buffers;
  TensorStore compression_errors;
  /// As in Centre.
  int borrowed = -1;
  /// Without its state, which is in `store` and `compression_errors`.
  Client client;
  std::int64_t generation = 0;
  /// The steps that the rule has asked for; 0 for the run's window.
  std::int64_t window = 0;
  std::int64_t window_samples = 0;
  double window_labels = 0;
  std::vector<StepRecord> window_steps;
  /// Measured under the real clock.
  WindowTiming window_timing;
  /// The job is over; and so are the window's steps.
  bool window_done = false;
  bool steps_done = false;
  /// The commit, as Push holds it. Made by the job under commit-then-pull.
  Payload payload;
  std::vector<Payload> rest;
  std::vector<std::string> packed;
  std::int64_t packed_size = 0;
  /// What the rule or the model threw.
  std::string error;
  /// The same with its type, unless it was thrown in another process.
  std::exception_ptr exception;

  bool diverged() const;
  /// What keys the random numbers of a worker's step, and its duration.
  struct StepKey {
    int node = 0;
    std::int64_t step = 0;
  };
  /// For the first step of this window. A client's do not depend on which worker has it.
  StepKey window_key(int worker) const;
  /// Since the window began, or went on after a stop.
  std::span<StepRecord> steps_of_job();
  std::span<const StepRecord> steps_of_job() const;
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
  /// Of the window so far.
  WindowTiming timing;
  /// As in PeerStart.
  std::int64_t quota = 0;
  double length = never;
  /// The rate of its optimizer step on the gradient in hand; negative before that.
  double step_lr = -1;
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
  /// The local steps before the window's last, with their samples and labels.
  std::vector<StepRecord> local_steps;
  std::int64_t local_samples = 0;
  double local_labels = 0;
  bool absent = false;
  std::int64_t crashes = 0;
  /// The job was begun before a crash, so its gradient is void.
  bool job_is_void = false;
  /// The model's, until the next job can take them.
  Tensor buffers;
};

struct WorkerState {
  enum class Phase : std::uint8_t {
    awaiting_start,
    training,
    /// Between a window's steps and its last commit.
    awaiting_pull,
    /// Inside a window, for an answer that is late.
    stopped,
  };

  /// When the previous window ended, or the worker first heard from the server.
  double idle_since = 0;
  /// Seconds on the network since then.
  double transfer = 0;

  // A PushPullWorker's.
  /// `awaiting_start` also covers a worker that is retired, crashed or yet to join.
  Phase phase = Phase::awaiting_start;
  /// Of the window that is yet to be committed.
  WindowTiming timing;
  /// Holds an answer that has come before the job's stop.
  std::vector<Centre> early;
  /// As Centre::then_wait.
  bool then_wait = false;

  /// A PeerWorker's.
  PeerState peer;
};

void for_each_tensor(Replica& replica, const TensorVisitor& visit);
void to_device(Replica& replica, c10::Device device);
void to_device(PeerState& peer, c10::Device device);

}  // namespace parasol
