#include "actors/worker/actor.hpp"

#include "actors/runtime/typed_mailbox.hpp"

namespace parasol {

std::unique_ptr<Mailbox> spawn_worker(ActorSystem& system, Worker& worker,
                                      const ActorContext& context) {
  using WorkerActor = TypedMailbox<Worker, Centre, Trained, Crash, PeerStart, PeerMessage>;
  return std::make_unique<WorkerActor>(system, worker, context, "worker");
}

}  // namespace parasol
