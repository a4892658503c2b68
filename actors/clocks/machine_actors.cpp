#include "actors/clocks/machine_actors.hpp"

#include <fmt/format.h>

#include "actors/runtime/owned_actor.hpp"
#include "optimizers/runtime/maths_thread.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Centre)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Trained)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Crash)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Pull)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Push)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Join)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Lost)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Mail)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Account)

namespace parasol {
namespace {

using WorkerActor = caf::typed_actor<caf::reacts_to<Centre>, caf::reacts_to<Trained>,
                                     caf::reacts_to<Crash>, caf::reacts_to<Mail>>;
using ServerActor =
    caf::typed_actor<caf::reacts_to<Push>, caf::reacts_to<Pull>, caf::reacts_to<Join>,
                     caf::reacts_to<Lost>, caf::reacts_to<Account>>;

template <class Content, class Machine>
auto handler(Machine* machine, Clock* clock) {
  return [machine, clock](Content& content) {
    prepare_maths_thread();
    Message message(std::move(content));
    if (!clock->admit(message)) return;
    // CAF would end the actor and lose the text.
    try {
      machine->handle(std::get<Content>(message), *clock);
    } catch (...) {
      clock->stage().control.fail_with_current_exception(
          is_for_worker<Content> ? fmt::format("worker {}", worker_of(message)) : "server");
    }
    clock->handled(is_for_worker<Content>);
  };
}

WorkerActor::behavior_type worker_actor(WorkerActor::pointer /*self*/, Worker* worker,
                                        Clock* clock) {
  return {handler<Centre>(worker, clock), handler<Trained>(worker, clock),
          handler<Crash>(worker, clock), handler<Mail>(worker, clock)};
}

ServerActor::behavior_type server_actor(ServerActor::pointer self, Server* server, Clock* clock) {
  if (self->getf(caf::abstract_actor::is_detached_flag)) name_this_thread("parasol.server");
  return {handler<Push>(server, clock), handler<Pull>(server, clock), handler<Join>(server, clock),
          handler<Lost>(server, clock), handler<Account>(server, clock)};
}

}  // namespace

struct MachineActors::Handles {
  OwnedActor<ServerActor> server;
  std::vector<OwnedActor<WorkerActor>> workers{};
};

MachineActors::MachineActors(ActorSystem& system, Threading threading, Clock& clock)
    : system_(system), threading_(threading) {
  const Stage& stage = clock.stage();
  const ServerActor server = threading == Threading::parallel
                                 ? system->spawn<caf::detached>(server_actor, stage.server, &clock)
                                 : system->spawn(server_actor, stage.server, &clock);
  handles_ =
      std::make_unique<Handles>(Handles{.server = {server, stage.control, "parameter server"}});
  handles_->workers.reserve(stage.workers.size());
  for (Worker& worker : stage.workers) {
    handles_->workers.emplace_back(system->spawn(worker_actor, &worker, &clock), stage.control,
                                   "worker");
  }
  if (threading == Threading::serial) system.run_pending();
}

MachineActors::~MachineActors() {
  handles_->server.dismiss();
  for (auto& worker : handles_->workers) worker.dismiss();
  if (threading_ == Threading::serial) system_.run_pending();
}

void MachineActors::post(Message message) {
  std::visit(
      [&]<class Content>(Content& content) {
        if constexpr (is_for_worker<Content>) {
          handles_->workers[static_cast<std::size_t>(content.worker)].send(std::move(content));
        } else {
          handles_->server.send(std::move(content));
        }
      },
      message);
}

}  // namespace parasol
