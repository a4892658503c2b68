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

  /// Asks the rule how long it is.
  void begin_window();
  /// After a stop for the server's answer.
  void resume_window();
  /// The batch size of each step up to the window's end or stop, unless the rule ends it early.
  std::vector<std::int64_t> planned_batches() const;

  /// The client or worker whose data it trains on.
  int part() const {
    if (client() >= 0) return client();
    return state_.borrowed < 0 ? worker_ : state_.borrowed;
  }
  int client() const override { return state_.client.id; }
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
  /// The steps of this window after which the job is over.
  std::int64_t last_step() const;
  std::int64_t length() const { return state_.window > 0 ? state_.window : training_.window; }
  /// Shows the rule the server's answer.
  void take_in_answer();
  void check_commit(const Payload& payload) const;
  /// Runs the rule's step, and returns what is logged of it.
  StepRecord ask_rule_to_step();
  /// Fills in the steps whose scores a GPU still holds.
  void read_back_scores();
  void count_gradient(const Score& score);

  int live_workers() const override { return state_.live_workers; }
  RandomStream random() const override;
  Tensor& replica() override { return state_.weights; }
  const Tensor& pulled() const override { return state_.pulled; }
  void set_pulled(Tensor weights) override;
  RandomStream shared_random(std::int64_t round) const override {
    return training_.shared_random(round);
  }
  const Layers& layers() const override { return training_.layers; }
  std::int64_t version() const override { return state_.version; }
  TensorStore& store() override { return state_.store; }
  TensorStore& moments() override { return state_.optimizer.moments; }
  std::int64_t step() const override { return state_.step; }
  std::int64_t window() const override { return training_.window_on(part()); }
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
