#pragma once

// What the worker's actor and the server's have in common. It includes CAF: for source files only.

#include <fmt/format.h>

#include "actors/runtime/actor_context.hpp"
#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/owned_actor.hpp"
#include "optimizers/runtime/maths_thread.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Centre)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Trained)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Crash)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Pull)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Push)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Join)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Lost)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Due)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::PeerStart)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::PeerMessage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::PeerEvent)

namespace parasol {

/// A typed CAF actor that hands the `Accepted` messages to a state machine. The state stays outside
/// the actor, where a checkpoint reads it.
template <class Machine, class... Accepted>
class TypedMailbox final : public Mailbox {
 public:
  /// With a `thread_name`, it gets a thread of its own.
  TypedMailbox(ActorSystem& system, Machine& machine, const ActorContext& context, const char* role,
               const char* thread_name = nullptr)
      : actor_(thread_name != nullptr
                   ? system->spawn<caf::detached>(behaviour, &machine, &context, thread_name)
                   : system->spawn(behaviour, &machine, &context, thread_name),
               context.control, role) {}

  void post(Message&& message) override {
    const auto offer = [&](auto* content) {
      if (content != nullptr) actor_.send(std::move(*content));
    };
    (offer(std::get_if<Accepted>(&message)), ...);
  }
  void dismiss() override { actor_.dismiss(); }

 private:
  using Interface = caf::typed_actor<caf::reacts_to<Accepted>...>;

  static typename Interface::behavior_type behaviour(typename Interface::pointer /*self*/,
                                                     Machine* machine, const ActorContext* actor,
                                                     const char* thread_name) {
    if (thread_name != nullptr) name_this_thread(thread_name);
    return {[=](Accepted& content) { handle(*machine, *actor, std::move(content)); }...};
  }

  static void handle(Machine& machine, const ActorContext& actor, Message message) {
    prepare_maths_thread();
    const bool by_worker = goes_to_worker(message);
    if (!actor.gate.admit(message)) return;
    // CAF would end the actor and lose the text.
    try {
      machine.handle(message, actor.context);
    } catch (...) {
      actor.control.fail_with_current_exception(
          by_worker ? fmt::format("worker {}", worker_of(message)) : "server");
    }
    actor.gate.handled(by_worker);
  }

  OwnedActor<Interface> actor_;
};

}  // namespace parasol
