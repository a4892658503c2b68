#pragma once

// Brings a machine's state to its device, after a checkpoint or the wire left it on the host.

#include "actors/machines/peer_turn.hpp"
#include "actors/machines/server_state.hpp"

namespace parasol {

using TensorVisitor = std::function<void(Tensor&)>;

void for_each_tensor(Payload& payload, const TensorVisitor& visit);
void for_each_tensor(Replica& replica, const TensorVisitor& visit);

void settle(Payload& payload, c10::Device device);
void settle(Replica& replica, c10::Device device);
void settle(PeerState& peer, c10::Device device);
/// The model's buffers stay on the host.
void settle(ServerState& shard, c10::Device device);

}  // namespace parasol
