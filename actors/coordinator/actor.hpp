#pragma once

// The coordinator: watches the run on the wall clock, whichever time the run itself is on. Its
// messages:
//
//   tick   end the run on a signal, halt it if a checkpoint is due, and report progress
//   saved  that checkpoint is written, and the wait for the next begins
//
// session.cpp starts all actors, and does what a halt was asked for.

#include <functional>
#include <memory>

#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/control.hpp"

namespace parasol {

/// A typed CAF actor with a thread of its own.
class Coordinator {
 public:
  struct Duties {
    /// The number of a signal that asks the run to stop, or 0.
    std::function<int()> pending_signal;
    std::function<void()> report;
    /// 0 for never.
    double checkpoint_seconds = 0;
  };

  Coordinator(ActorSystem& system, Control& control, Duties duties);
  ~Coordinator();

  /// The wait for the next checkpoint begins now.
  void checkpoint_written();

 private:
  class Actor;
  std::unique_ptr<Actor> actor_;
};

}  // namespace parasol
