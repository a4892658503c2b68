#pragma once

#include "actors/worker/worker.hpp"

namespace parasol {

/// Trains a window, exchanges with the parameter server, and repeats. Holds no maths of its own.
class PushPullWorker final : public Worker {
 public:
  PushPullWorker(const Training& training, int id) : Worker(training, id) {}

  void handle(Message& message, Context& context) override;
  bool is_training() const override { return state().phase == WorkerState::Phase::training; }

 private:
  void on(Centre& centre, Context& context);
  void on(const Trained& trained, Context& context);
  void on(const Crash& crash, Context& context);
  void begin_window(Context& context);
  /// Hands the answer to the replica. The rule sees it at the step that it has asked for.
  void take(Centre&& centre);
  /// After a window's stop for that answer, or between two commits of one window.
  void go_on(Centre&& centre, Context& context);
  void push(Context& context);
  /// A window's last commit, which tells of its steps.
  void push_steps(Push&& message, Context& context);
};

}  // namespace parasol
