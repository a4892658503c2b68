#pragma once

#include <vector>

#include "actors/worker/worker.hpp"

namespace parasol {

/// A worker that exchanges with other workers. It reports each input to the server as a PeerEvent,
/// ahead of the messages that the input caused, so that a replay can follow the events' order.
class PeerWorker final : public Worker, private PeerHost {
 public:
  PeerWorker(const Training& training, int id) : Worker(training, id), rule_(*training.peer) {}

  void handle(Message& message, Context& context) override;
  bool is_training() const override { return peer().computing; }
  /// Or events and their replicas would pile up behind a slow evaluation.
  std::optional<std::int64_t> most_steps_ahead() const override { return 4 * training().window; }

 private:
  /// What handling one input has led to so far.
  struct Effects {
    PeerEvent event;
    std::vector<PeerMessage> outbox{};
    bool begins_gradient = false;
    /// The replica before the latest optimizer step.
    Tensor before_step{};
  };

  void on(const PeerStart& start, Context& context);
  void on(const Trained& trained, Context& context);
  void on(const PeerMessage& message, Context& context);
  void crash();
  /// Forgets the steps since the last commit. No job may be running.
  void drop_window();
  void time_step(const Trained& trained);
  /// Adds the gradient in hand to the window.
  void count_step();
  void learn_samples(const std::vector<std::int64_t>& theirs);
  /// Of all peers, if each has taken as many steps as this one or has run out of data.
  std::int64_t samples_of_all() const;
  void offer_parked();
  void begin_gradient();
  void conclude(Context& context);

  const PeerState& peer() const { return state().peer; }
  PeerState& peer() { return mutable_state().peer; }

  int worker() const override { return id(); }
  int workers() const override { return training().workers(); }
  const Tensor& replica() const override { return peer().replica; }
  void set_replica(Tensor weights) override;
  void optimizer_step(const Tensor& gradient) override;
  void optimizer_step(const Tensor& gradient, std::int64_t samples) override;
  double lr() const override { return training().schedule.at(peer().schedule_position); }
  bool computing() const override { return peer().computing && present(); }
  bool present() const override { return !peer().absent; }
  std::int64_t crashes() const override { return peer().crashes; }
  const Tensor& gradient() const override { return peer().gradient; }
  std::int64_t samples() const override;
  double labels() const override;
  void end_step() override;
  void send(int to, Letter letter) override;
  Tensor pack(const Tensor& values, const RandomStream& random) const override;
  Tensor unpack(const Tensor& packed) const override;
  TensorStore& store() override { return peer().store; }
  Numbers& numbers() override { return peer().numbers; }
  double number(std::string_view name) const override;
  RandomStream random() const override;
  RandomStream shared_random(std::int64_t round) const override {
    return training().shared_random(round);
  }
  const Layers& layers() const override { return training().layers; }
  TensorStore& moments() override { return peer().optimizer.moments; }

  const Peer& rule_;
  Effects effects_;
};

}  // namespace parasol
