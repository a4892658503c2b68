#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "actors/clocks/machine_actors.hpp"
#include "actors/cluster/cluster.hpp"

namespace parasol {

/// The real clock: messages take effect as they arrive. To come to rest it closes a gate in front
/// of every actor and keeps what arrives there, so it never waits for a window or an exchange.
/// The clock stands still while at rest, so checkpoints do not use up max-time.
class RealClock : public Clock {
 public:
  RealClock(const Stage& stage, const Cluster& cluster, ActorSystem& system);

  void restore(ClockState state) override;
  void run_until_halted() override;
  ClockState save() const override;
  Attributes measurements() const override;

  bool admit(Message& message) override;
  void handled(bool by_worker) override;

  double now() const override;
  void send(Message message) override;
  void evaluate(Snapshot snapshot) override;
  void train(const std::shared_ptr<WindowJob>& job) override;

  void acknowledge(const Account& account, std::int64_t steps) override;

 protected:
  /// To an actor of this process.
  void post(Message message);
  /// Lets a peer's jobs run a few steps ahead of those that the server has entered.
  void allow_steps(int worker, std::int64_t entered);
  /// Whether the worker lives in this process.
  virtual bool hosts(int /*worker*/) const { return true; }
  /// Called on the session's thread while the run is in motion, after each nudge.
  virtual void attend() {}

  /// At rest: hands over the messages that are kept or delayed.
  std::vector<Event> take_events();
  void set_in_motion();
  void keep_moving();
  void come_to_rest();

 private:
  bool run_job(WindowJob& job);
  /// The end of a finished job's window, with the cluster's slowness added.
  Trained slow_down(const WindowJob& job) const;
  /// Sends the delayed messages that are due, and returns the seconds until the next.
  double release_delayed();
  void check_deadline();

  const Cluster& cluster_;
  /// Full-speed workers per compute thread, and at least 1.
  double load_ = 1;
  // The times change only while no other thread is at work.
  std::atomic<bool> at_rest_ = true;
  double time_at_rest_ = 0;
  Stopwatch in_motion_;

  mutable std::mutex mutex_;
  std::condition_variable all_handled_;
  int in_mailboxes_ = 0;
  std::vector<Message> kept_;
  /// Ends of windows that the cluster's settings slow down.
  std::multimap<double, Message> delayed_;

  struct Allowance {
    std::int64_t entered = 0;
    std::shared_ptr<WindowJob> waiting;
  };
  /// By peer. Without them, accounts and their replicas would pile up behind a slow evaluation.
  std::vector<Allowance> allowances_;

  // The server's thread alone writes these.
  Stopwatch serving_;
  double server_seconds_ = 0;
  std::int64_t server_commits_ = 0;

  MachineActors actors_;
};

}  // namespace parasol
