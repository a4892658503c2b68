#include "actors/worker/actor.hpp"

#include "actors/runtime/message_handler.hpp"

namespace parasol {
namespace {

using WorkerInterface =
    caf::typed_actor<caf::reacts_to<Centre>, caf::reacts_to<Trained>, caf::reacts_to<Crash>,
                     caf::reacts_to<PeerStart>, caf::reacts_to<PeerMessage>>;

WorkerInterface::behavior_type worker_behaviour(WorkerInterface::pointer /*self*/, Worker* worker,
                                                const ActorContext* context) {
  return {message_handler<Centre>(worker, context), message_handler<Trained>(worker, context),
          message_handler<Crash>(worker, context), message_handler<PeerStart>(worker, context),
          message_handler<PeerMessage>(worker, context)};
}

}  // namespace

class WorkerActor::Handle : public OwnedActor<WorkerInterface> {
  using OwnedActor::OwnedActor;
};

WorkerActor::WorkerActor(ActorSystem& system, Worker& worker, const ActorContext& context)
    : handle_(std::make_unique<Handle>(system->spawn(worker_behaviour, &worker, &context),
                                       context.control, "worker")) {}

WorkerActor::WorkerActor(WorkerActor&&) noexcept = default;

WorkerActor::~WorkerActor() = default;

void WorkerActor::post(Message message) {
  std::visit(
      [&]<class Content>(Content& content) {
        if constexpr (is_for_worker<Content>) handle_->send(std::move(content));
      },
      message);
}

void WorkerActor::dismiss() { handle_->dismiss(); }

}  // namespace parasol
