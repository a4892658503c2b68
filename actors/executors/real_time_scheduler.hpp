#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "actors/executors/executor.hpp"
#include "actors/executors/mailboxes.hpp"
#include "actors/runtime/stopwatch.hpp"

namespace parasol {

/// Takes a message to the process in which its receiver lives.
class Router {
 public:
  virtual ~Router() = default;

  virtual void send(Message message) = 0;
  /// Whether the worker lives in this process.
  virtual bool hosts(int worker) const = 0;
  /// As Context::acknowledge.
  virtual void acknowledge(const PeerEvent& event, std::int64_t steps) = 0;
};

/// Runs one process's actors on the wall clock: messages take effect as they arrive. To quiesce, it
/// closes the gate in front of every actor and keeps what arrives there, so it never waits for a
/// window or an exchange. Its time stands still meanwhile, so checkpoints do not use up max-time.
class RealTimeScheduler final : public Context, private Gate {
 public:
  /// `server` is null on a node that has joined another.
  RealTimeScheduler(const ExecutorContext& run, ActorSystem& system, Router& router,
                    Server* server);

  double now() const override;
  void send(Message message) override;
  void train(const std::shared_ptr<WindowJob>& job) override;
  void end(StopReason stop) override { run_.control.end(std::move(stop)); }
  void acknowledge(const PeerEvent& event, std::int64_t steps) override {
    router_.acknowledge(event, steps);
  }

  /// To an actor of this process.
  void post(Message message);
  /// The server has logged that many of the worker's steps. See Worker::most_steps_ahead.
  void allow_steps(int worker, std::int64_t logged);

  void resume();
  /// Returns at a halt. Calls `poll` after each nudge of the control, and ten times a second.
  void wait_for_halt(const std::function<void()>& poll = [] {});
  void quiesce();

  // While quiescent.
  ExecutorState save() const;
  /// The same, but the messages are no longer this object's.
  ExecutorState take_state();
  void restore(ExecutorState state);
  Attributes measurements() const;

 private:
  struct Allowance {
    std::int64_t logged = 0;
    std::shared_ptr<WindowJob> waiting;
  };

  bool admit(Message& message) override;
  void handled(bool by_worker) override;
  bool run_job(WindowJob& job);
  /// The end of a finished job's window, with the cluster's slowness added.
  Trained slow_down(const WindowJob& job) const;
  void send_at(double due, Message message);
  /// Sends the delayed messages that are due, and returns the seconds until the next.
  double release_delayed();
  void check_deadline();

  ExecutorContext run_;
  Router& router_;
  const Server* server_;
  /// Full-speed workers per compute thread, and at least 1.
  double load_ = 1;
  // The times change only while no other thread is at work.
  std::atomic<bool> quiescent_ = true;
  double stopped_time_ = 0;
  Stopwatch running_time_;

  mutable std::mutex mutex_;
  std::condition_variable all_handled_;
  int in_mailboxes_ = 0;
  std::vector<Message> kept_;
  /// The rule's timers, and the ends of windows that the cluster's settings slow down.
  std::multimap<double, Message> delayed_;
  /// By worker.
  std::vector<Allowance> allowances_;

  // The server's thread alone writes these.
  Stopwatch serving_;
  double server_seconds_ = 0;
  std::int64_t server_commits_ = 0;

  Mailboxes mailboxes_;
};

}  // namespace parasol
