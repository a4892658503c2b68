#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "actors/machines/messages.hpp"
#include "actors/training.hpp"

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
  std::int64_t life = 0;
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

  bool diverged() const;
  void begin_window();
};

/// Runs a worker's windows one step at a time, so that they can be paused at any step boundary.
class WindowJob final : private WorkerHost {
 public:
  WindowJob(const Training& training, int worker, Replica state = {});

  int worker() const override { return worker_; }
  Replica& state() { return state_; }
  const Replica& state() const { return state_; }

  /// The batch size of each step of the current window, unless the rule ends it early.
  std::vector<std::int64_t> planned_batches() const;

  /// The worker whose data it trains on.
  int part() const { return state_.borrowed < 0 ? worker_ : state_.borrowed; }
  bool done() const { return state_.window_done || cancelled_; }
  /// Takes steps until it is done, or `go_on` says no after one. Never throws: an error is kept in
  /// the state, to surface when the window's time has come.
  void work(const std::function<bool()>& go_on);
  c10::Device device() const { return training_.devices.of_worker(worker_); }
  /// The only call that is safe while another thread runs the job.
  void cancel() { cancelled_ = true; }

  /// Asks the rule what to commit, and leaves that in the state.
  void make_payload();

 private:
  void take_step();
  /// Runs the rule's step, and returns what is logged of it.
  StepRecord ask_rule_to_step();
  /// Fills in the steps whose scores a card still holds.
  void read_back_scores();
  void count_gradient(const Score& score);

  int live_workers() const override { return state_.live_workers; }
  RandomStream random() const override;
  Tensor& replica() override { return state_.weights; }
  const Tensor& pulled() const override { return state_.pulled; }
  TensorStore& store() override { return state_.store; }
  std::int64_t steps() const override { return std::ssize(state_.window_steps); }
  double lr() const override;
  Tensor gradient(const Tensor& weights) override;
  void optimizer_step(const Tensor& gradient) override;
  void descend() override;
  void end_window() override;

  struct StepInProgress {
    Batch batch;
    Score score{};
    int gradients = 0;
    bool ends_window = false;
  };

  const Training& training_;
  int worker_;
  Replica state_;
  std::optional<StepInProgress> step_;
  /// Of the last steps. Empty whenever work() is not running.
  std::vector<Tensor> unread_scores_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace parasol
