// The server's bookkeeping for peers. No training passes through it: it starts them, and takes
// their accounts, each after that of its cause. A seat's `served` is the peer's replica as of its
// account number `served_version`.
#pragma once

#include "actors/machines/context.hpp"
#include "actors/machines/order.hpp"
#include "actors/machines/server_state.hpp"

namespace parasol {

/// At the start and at an extension, tells every peer its quota.
ShardTally order_peers(const Training& training, ServerState& state, const Order& order,
                       Context& context);

Input kind_of(const Account& account);

ShardTally enter_account(const Training& training, ServerState& state, const Account& account);

/// Exactly the replica, if all are equal.
Tensor mean_of_replicas(const ServerState& state);

}  // namespace parasol
