#pragma once

#include "actors/protocol/context.hpp"
#include "actors/runtime/control.hpp"

namespace parasol {

/// Stands in front of the workers' and the server's mailboxes. This one is always open.
class Gate {
 public:
  virtual ~Gate() = default;

  /// An actor asks before it handles a message. If the answer is no, the gate has kept it.
  virtual bool admit(Message& /*message*/) { return true; }
  /// An actor has handled a message that was admitted.
  virtual void handled(bool /*by_worker*/) {}
};

/// What an executor gives each worker's actor and the server's.
struct ActorContext {
  Context& context;
  Gate& gate;
  Control& control;
};

/// A worker's actor or the server's, as an executor sees it. Its destructor waits for the actor.
class Mailbox {
 public:
  virtual ~Mailbox() = default;

  virtual void post(Message&& message) = 0;
  /// Tells the actor to end.
  virtual void dismiss() = 0;
};

}  // namespace parasol
