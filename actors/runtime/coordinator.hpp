#pragma once

#include <functional>
#include <memory>

#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/control.hpp"

namespace parasol {

/// A detached actor that watches the run on the wall clock, whichever clock the run itself is on.
/// It ends the run on a signal, halts it when a checkpoint is due, and reports progress.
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
