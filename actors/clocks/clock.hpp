#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "actors/cluster/network.hpp"
#include "actors/logging/journal.hpp"
#include "actors/machines/server.hpp"
#include "actors/machines/worker.hpp"
#include "actors/runtime/evaluator.hpp"
#include "actors/runtime/stopwatch.hpp"

namespace parasol {

/// A message on its way.
struct Event {
  Nanoseconds due = 0;
  Message message;
};

/// What a checkpoint holds of a clock.
struct ClockState {
  Nanoseconds now = 0;
  double wall_time = 0;
  /// In the order in which they are due.
  std::vector<Event> events{};
  Occupancy occupancy{};
};

/// What every clock works with.
struct Stage {
  const Training& training;
  std::vector<Worker>& workers;
  Control& control;
  ComputePool& pool;
  /// These are the head's, and null on a node that has joined it.
  Server* server = nullptr;
  Evaluator* evaluator = nullptr;
  Journal* journal = nullptr;

  Worker& worker(int id) const { return workers.at(static_cast<std::size_t>(id)); }
  const std::shared_ptr<WindowJob>& job_of(int worker) const {
    return workers[static_cast<std::size_t>(worker)].job();
  }
};

/// Decides when each message takes effect. A clock begins at rest: no actor is handling a message
/// and no job is running, so the session may read every machine and give the server its orders.
class Clock : public Context {
 public:
  /// Sets a new run in motion. A resumed one gets restore() instead.
  virtual void start() { stage_.server->start(stage_.training.budget.length, *this); }
  virtual void restore(ClockState state) = 0;
  /// Delivers messages until the control says halt, and comes to rest again.
  virtual void run_until_halted() = 0;
  /// Brings to this process what a checkpoint needs. False if some of it is lost.
  virtual bool gather() { return true; }
  virtual ClockState save() const = 0;
  /// Ends a run whose budget is spent.
  virtual void finish() { stage_.server->finish(*this); }
  /// What the clock measured, for the run file.
  virtual Attributes measurements() const { return {}; }

  /// An actor asks before it handles a message. If the answer is no, the clock has kept it.
  virtual bool admit(Message& /*message*/) { return true; }
  /// An actor has handled a message that was admitted.
  virtual void handled(bool /*by_worker*/) {}

  double wall_time() const final { return wall_.seconds(); }
  void record(Rows& rows, const Progress& progress) override {
    stage_.journal->add(rows, progress);
  }
  void evaluate(Snapshot snapshot) override { stage_.evaluator->submit(std::move(snapshot)); }
  void end(Ending ending) override { stage_.control.end(std::move(ending)); }

  const Stage& stage() const { return stage_; }
  /// Called last before training, so that setting up is no part of `wall_time`.
  void reset_wall_time(double seconds) { wall_ = Stopwatch(seconds); }

 protected:
  explicit Clock(const Stage& stage) : stage_(stage) {}

 private:
  Stage stage_;
  Stopwatch wall_;
};

}  // namespace parasol
