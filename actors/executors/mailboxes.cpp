#include "actors/executors/mailboxes.hpp"

namespace parasol {

Mailboxes::Mailboxes(ActorSystem& system, Workers& workers, Server* server,
                     const ActorContext& context)
    : system_(system), context_(context) {
  if (server != nullptr) server_.emplace(system, *server, context_);
  workers_.reserve(workers.size());
  for (const auto& worker : workers) workers_.emplace_back(system, *worker, context_);
  system.run_pending();
}

Mailboxes::~Mailboxes() {
  if (server_) server_->dismiss();
  for (WorkerActor& worker : workers_) worker.dismiss();
  system_.run_pending();
}

void Mailboxes::post(Message message) {
  if (!goes_to_worker(message)) return server_.value().post(std::move(message));
  WorkerActor& worker = workers_[static_cast<std::size_t>(worker_of(message))];
  worker.post(std::move(message));
}

}  // namespace parasol
