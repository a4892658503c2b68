#include "actors/server/actor.hpp"

#include "actors/runtime/typed_mailbox.hpp"

namespace parasol {

std::unique_ptr<Mailbox> spawn_server(ActorSystem& system, Server& server,
                                      const ActorContext& context) {
  using ServerActor = TypedMailbox<Server, Push, Pull, Join, Lost, Due, PeerEvent>;
  return std::make_unique<ServerActor>(system, server, context, "parameter server",
                                       system.has_threads() ? "parasol.server" : nullptr);
}

}  // namespace parasol
