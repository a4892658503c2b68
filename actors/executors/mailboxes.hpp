#pragma once

#include <memory>
#include <vector>

#include "actors/server/actor.hpp"
#include "actors/worker/actor.hpp"

namespace parasol {

/// The actors of this process's workers and server.
class Mailboxes {
 public:
  /// `server` is null on a node that has joined another.
  Mailboxes(ActorSystem& system, Workers& workers, Server* server, const ActorContext& context);
  Mailboxes(const Mailboxes&) = delete;
  Mailboxes& operator=(const Mailboxes&) = delete;
  ~Mailboxes();

  /// Puts the message into its receiver's mailbox.
  void post(Message&& message);

 private:
  ActorSystem& system_;
  ActorContext context_;
  std::unique_ptr<Mailbox> server_;
  std::vector<std::unique_ptr<Mailbox>> workers_;
};

}  // namespace parasol
