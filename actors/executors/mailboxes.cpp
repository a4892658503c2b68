#include "actors/executors/mailboxes.hpp"

namespace parasol {

Mailboxes::Mailboxes(ActorSystem& system, Workers& workers, Server* server,
                     const ActorContext& context)
    : system_(system), context_(context) {
  if (server != nullptr) server_ = spawn_server(system, *server, context_);
  workers_.reserve(workers.size());
  for (const auto& worker : workers) workers_.push_back(spawn_worker(system, *worker, context_));
  system.run_pending();
}

Mailboxes::~Mailboxes() {
  if (server_) server_->dismiss();
  for (const auto& worker : workers_) worker->dismiss();
  system_.run_pending();
}

void Mailboxes::post(Message&& message) {
  const auto& receiver =
      goes_to_worker(message) ? workers_[static_cast<std::size_t>(worker_of(message))] : server_;
  if (!receiver) throw std::logic_error("a message for the server is on a node without one");
  receiver->post(std::move(message));
}

}  // namespace parasol
