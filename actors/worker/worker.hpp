#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "actors/protocol/context.hpp"
#include "actors/worker/window_job.hpp"

namespace parasol {

/// A worker's state machine. It learns only from messages, and acts only through the context.
class Worker {
 public:
  virtual ~Worker() = default;

  /// It may move out of the message.
  virtual void handle(Message& message, Context& context) = 0;
  /// Whether its job is with the executor.
  virtual bool is_training() const = 0;
  /// For a worker that never waits for the server: how far it may get ahead of the server's log.
  virtual std::optional<std::int64_t> most_steps_ahead() const { return std::nullopt; }

  /// False for the end of a window that was restarted.
  bool is_current(const Trained& trained) const {
    return trained.generation == job_->state().generation;
  }

  int id() const { return job_->worker(); }
  const WorkerState& state() const { return state_; }
  const std::shared_ptr<WindowJob>& job() const { return job_; }
  /// Without arguments, it forgets everything. The old job keeps the old replica.
  void restore(WorkerState state = {}, Replica replica = {});

 protected:
  Worker(const Training& training, int id);

  const Training& training() const { return training_; }
  WorkerState& mutable_state() { return state_; }
  /// Takes the replica back from its job, and throws what the job has caught. Returns the window's
  /// timing, with the gap before it filled in.
  WindowTiming close_window(const Trained& trained);

 private:
  const Training& training_;
  WorkerState state_;
  std::shared_ptr<WindowJob> job_;
};

/// By id.
using Workers = std::vector<std::unique_ptr<Worker>>;

}  // namespace parasol
