#include "actors/server/actor.hpp"

#include "actors/runtime/message_handler.hpp"

namespace parasol {
namespace {

using ServerInterface =
    caf::typed_actor<caf::reacts_to<Push>, caf::reacts_to<Pull>, caf::reacts_to<Join>,
                     caf::reacts_to<Lost>, caf::reacts_to<PeerEvent>>;

ServerInterface::behavior_type server_behaviour(ServerInterface::pointer self, Server* server,
                                                const ActorContext* context) {
  if (self->getf(caf::abstract_actor::is_detached_flag)) name_this_thread("parasol.server");
  return {message_handler<Push>(server, context), message_handler<Pull>(server, context),
          message_handler<Join>(server, context), message_handler<Lost>(server, context),
          message_handler<PeerEvent>(server, context)};
}

}  // namespace

class ServerActor::Handle : public OwnedActor<ServerInterface> {
  using OwnedActor::OwnedActor;
};

ServerActor::ServerActor(ActorSystem& system, Server& server, const ActorContext& context)
    : handle_(std::make_unique<Handle>(
          system.has_threads() ? system->spawn<caf::detached>(server_behaviour, &server, &context)
                               : system->spawn(server_behaviour, &server, &context),
          context.control, "parameter server")) {}

ServerActor::~ServerActor() = default;

void ServerActor::post(Message message) {
  std::visit(
      [&]<class Content>(Content& content) {
        if constexpr (!is_for_worker<Content>) handle_->send(std::move(content));
      },
      message);
}

void ServerActor::dismiss() { handle_->dismiss(); }

}  // namespace parasol
