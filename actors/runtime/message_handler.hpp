#pragma once

// What the worker's actor and the server's have in common. It includes CAF: for source files only.

#include <fmt/format.h>

#include "actors/runtime/actor_context.hpp"
#include "actors/runtime/owned_actor.hpp"
#include "optimizers/runtime/maths_thread.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Centre)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Trained)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Crash)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Pull)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Push)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Join)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Lost)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::PeerStart)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::PeerMessage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::PeerEvent)

namespace parasol {

/// Passes the gate, and hands the message to the state machine. What that throws fails the run.
template <class Content, class Machine>
auto message_handler(Machine* machine, const ActorContext* actor) {
  return [machine, actor](Content& content) {
    prepare_maths_thread();
    Message message(std::move(content));
    if (!actor->gate.admit(message)) return;
    // CAF would end the actor and lose the text.
    try {
      machine->handle(message, actor->context);
    } catch (...) {
      actor->control.fail_with_current_exception(
          is_for_worker<Content> ? fmt::format("worker {}", worker_of(message)) : "server");
    }
    actor->gate.handled(is_for_worker<Content>);
  };
}

}  // namespace parasol
