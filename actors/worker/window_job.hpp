#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "actors/protocol/training.hpp"
#include "actors/worker/worker_state.hpp"

namespace parasol {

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
  /// Fills in the steps whose scores a GPU still holds.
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
