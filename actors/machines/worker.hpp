#pragma once

#include <cstdint>
#include <memory>

#include "actors/machines/peer_turn.hpp"

namespace parasol {

struct WorkerState {
  enum class Phase : std::uint8_t { awaiting_start, training, awaiting_pull };

  /// `awaiting_start` also covers a worker that is retired, crashed or yet to join.
  Phase phase = Phase::awaiting_start;
  /// When the previous window ended, or the worker first heard from the server.
  double idle_since = 0;
  /// Seconds on the network since then.
  double transfer = 0;
  /// Of the window that is yet to be committed.
  WindowTiming timing;
  /// A peer has this instead of a phase.
  PeerState peer;
};

/// Trains a window, exchanges with the server, and repeats. Holds no maths of its own.
class Worker {
 public:
  Worker(const Training& training, int id, WorkerState state = {}, Replica replica = {});

  void handle(const Centre& centre, Context& context);
  void handle(const Trained& trained, Context& context);
  void handle(const Mail& mail, Context& context);
  void handle(const Crash& crash, Context& context);

  bool is_training() const {
    return state_.phase == WorkerState::Phase::training || state_.peer.computing;
  }
  /// False for the end of a window that was restarted.
  bool is_current(const Trained& trained) const { return trained.life == job_->state().life; }

  const WorkerState& state() const { return state_; }
  const std::shared_ptr<WindowJob>& job() const { return job_; }

 private:
  void begin_window(Context& context);
  void push(Context& context);
  PeerTurn peer_turn() { return {*training_, state_.peer, job_}; }

  const Training* training_;
  int id_;
  WorkerState state_;
  std::shared_ptr<WindowJob> job_;
};

}  // namespace parasol
