#include "actors/machines/settling.hpp"

#include <map>

#include "optimizers/devices/transfer.hpp"

namespace parasol {
namespace {

void for_each_tensor(TensorStore& store, const TensorVisitor& visit) {
  for (auto& [name, tensor] : store) visit(tensor);
}

/// Tensors that were one stay one: that saves memory, and the server tells versions apart by it.
TensorVisitor settler(c10::Device device) {
  return [device,
          moved = std::map<const void*, std::pair<Tensor, Tensor>>()](Tensor& tensor) mutable {
    if (!tensor.defined() || tensor.device() == device) return;
    const auto [place, is_new] = moved.try_emplace(tensor.unsafeGetTensorImpl(), tensor, tensor);
    if (is_new) settle(place->second.second, device);
    tensor = place->second.second;
  };
}

}  // namespace

void for_each_tensor(Payload& payload, const TensorVisitor& visit) {
  visit(payload.tensor);
  for_each_tensor(payload.more_tensors, visit);
}

void for_each_tensor(Replica& replica, const TensorVisitor& visit) {
  for (Tensor* tensor : {&replica.weights, &replica.pulled, &replica.buffers}) visit(*tensor);
  for_each_tensor(replica.optimizer.moments, visit);
  for_each_tensor(replica.store, visit);
  for_each_tensor(replica.compression_errors, visit);
  for_each_tensor(replica.payload, visit);
  for (Payload& slice : replica.rest) for_each_tensor(slice, visit);
}

void settle(Payload& payload, c10::Device device) {
  for_each_tensor(payload, [&](Tensor& tensor) { settle(tensor, device); });
}

void settle(Replica& replica, c10::Device device) {
  if (device.is_cpu()) return;
  replica.buffers = moved_to(replica.buffers, device);
  for_each_tensor(replica, settler(device));
}

void settle(PeerState& peer, c10::Device device) {
  if (device.is_cpu()) return;
  const TensorVisitor visit = settler(device);
  visit(peer.replica);
  visit(peer.gradient);
  for_each_tensor(peer.optimizer.moments, visit);
  for_each_tensor(peer.store, visit);
  for (Mail& mail : peer.parked) visit(mail.letter.tensor);
}

void settle(ServerState& shard, c10::Device device) {
  if (device.is_cpu()) return;
  const TensorVisitor visit = settler(device);
  visit(shard.centre);
  for_each_tensor(shard.optimizer.moments, visit);
  for_each_tensor(shard.store, visit);
  for (Commit& commit : shard.held) for_each_tensor(commit, visit);
  for (int worker = 0; worker < std::ssize(shard.roster.seats()); ++worker) {
    visit(shard.roster[worker].served);
  }
}

}  // namespace parasol
