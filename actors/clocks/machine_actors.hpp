#pragma once

#include <memory>

#include "actors/clocks/clock.hpp"
#include "actors/runtime/actor_system.hpp"

namespace parasol {

/// The typed CAF actors of the workers and the parameter server. Each hands its messages to its
/// state machine, with the clock as the context.
class MachineActors {
 public:
  enum class Threading : std::uint8_t {
    /// On a system made by ActorSystem::on_this_thread().
    serial,
    /// Workers share the scheduler's threads, and the server has its own.
    parallel,
  };

  MachineActors(ActorSystem& system, Threading threading, Clock& clock);
  ~MachineActors();

  /// Puts the message into its receiver's mailbox.
  void post(Message message);

 private:
  struct Handles;

  ActorSystem& system_;
  Threading threading_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace parasol
