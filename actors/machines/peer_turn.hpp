#pragma once

#include <vector>

#include "actors/machines/context.hpp"
#include "actors/machines/window_job.hpp"

namespace parasol {

/// All that a peer knows, beside the job that computes its gradients.
struct PeerState {
  Tensor replica;
  OptimizerState optimizer;
  TensorStore store;
  Numbers numbers;
  /// Letters that the peer has not yet accepted.
  std::vector<Mail> parked;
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

/// A peer's handling of one input. It ends with an Account to the server, sent ahead of the letters
/// that it caused, so that accounts arrive in an order that a replay can follow.
class PeerTurn final : private PeerHost {
 public:
  PeerTurn(const Training& training, PeerState& state, std::shared_ptr<WindowJob> job);

  void handle(const Centre& start, Context& context);
  /// The job's gradient is ready.
  void handle(const WindowTiming& timing, Context& context);
  void handle(const Mail& mail, Context& context);

 private:
  void learn_samples(const std::vector<std::int64_t>& theirs);
  void offer_parked();
  void begin_gradient();
  void conclude(Context& context);

  int worker() const override { return account_.worker; }
  int workers() const override { return training_.workers(); }
  const Tensor& replica() const override { return state_.replica; }
  void set_replica(Tensor weights) override;
  void optimizer_step(const Tensor& gradient) override;
  void optimizer_step(const Tensor& gradient, std::int64_t samples) override;
  double lr() const override { return training_.schedule.at(state_.schedule_position); }
  bool computing() const override { return state_.computing; }
  const Tensor& gradient() const override { return state_.gradient; }
  std::int64_t samples() const override;
  double labels() const override;
  void end_step() override;
  void send(int to, Letter letter) override;
  TensorStore& store() override { return state_.store; }
  Numbers& numbers() override { return state_.numbers; }
  double number(std::string_view name) const override;
  RandomStream random() const override;

  const Training& training_;
  PeerState& state_;
  std::shared_ptr<WindowJob> job_;

  Account account_;
  std::vector<Mail> outbox_;
  bool begins_gradient_ = false;
  /// The replica before this turn's latest optimizer step, and that step's rate.
  Tensor before_step_;
  double step_lr_ = 0;
};

}  // namespace parasol
