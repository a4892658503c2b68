#pragma once

// The server: the one actor that puts all inputs into an order, logs it, and ends the run. That
// order alone decides a run's result. Its behaviour depends on the topology:
//
//   ParameterServer (parameter_server.cpp)
//     Push       have every shard take the commit; answer with a Centre once the rule allows
//     Pull       the same without a commit
//     Join, Lost change who is counted on
//     Due        hand the rule one of its timers, or a message between regions' servers
//
//   PeerServer, which holds no centre (peer_server.cpp)
//     PeerEvent  log what a peer did with one input
//     Join, Lost tell the peer that it returns, or has crashed
//
// Shard::take_commit (shard.cpp) counts staleness and calls the rule. recorder.cpp makes the rows,
// which collector/actor.cpp writes. The messages are in protocol/messages.hpp.

#include <memory>

#include "actors/runtime/actor_context.hpp"
#include "actors/runtime/actor_system.hpp"
#include "actors/server/server.hpp"

namespace parasol {

/// A typed CAF actor in front of the server. It has a thread of its own if the system has threads.
std::unique_ptr<Mailbox> spawn_server(ActorSystem& system, Server& server,
                                      const ActorContext& context);

}  // namespace parasol
