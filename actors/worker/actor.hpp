#pragma once

// The worker: one actor for each replica. It has a window of local steps computed, exchanges the
// result, and begins again. Its behaviour depends on the topology:
//
//   PushPullWorker, under a parameter server (push_pull_worker.cpp)
//     Centre       take the answer, and start a window on the compute pool, or let one go on
//     Trained      send the window's result as a Push, or first a Pull if the rule asks for that.
//                  After a Push with a delay, the next window starts at once, and stops at that
//                  step until the Centre is there
//     Crash        forget everything
//
//   PeerWorker, without one (peer_worker.cpp)
//     PeerStart    take the first weights, and start a gradient
//     Trained      hand the gradient to the rule
//     PeerMessage  hand another peer's message to the rule
//
// The steps themselves are in window_job.cpp, and the messages in protocol/messages.hpp.

#include <memory>

#include "actors/runtime/actor_context.hpp"
#include "actors/runtime/actor_system.hpp"
#include "actors/worker/worker.hpp"

namespace parasol {

/// A typed CAF actor in front of the worker.
std::unique_ptr<Mailbox> spawn_worker(ActorSystem& system, Worker& worker,
                                      const ActorContext& context);

}  // namespace parasol
