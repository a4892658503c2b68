#pragma once

#include "actors/worker/worker.hpp"

namespace parasol {

/// Trains a window, exchanges with the parameter server, and repeats. Holds no maths of its own.
class PushPullWorker final : public Worker {
 public:
  PushPullWorker(const Training& training, int id) : Worker(training, id) {}

  void handle(const Message& message, Context& context) override;
  bool is_training() const override { return state().phase == WorkerState::Phase::training; }

 private:
  void on(const Centre& centre, Context& context);
  void on(const Trained& trained, Context& context);
  void on(const Crash& crash, Context& context);
  void begin_window(Context& context);
  void push(Context& context);
};

}  // namespace parasol
