#include "actors/worker/worker_state.hpp"

#include <cmath>

#include "optimizers/devices/transfer.hpp"

namespace parasol {

bool Replica::diverged() const {
  return !window_steps.empty() && !std::isfinite(window_steps.back().loss);
}

Replica::StepKey Replica::window_key(int worker) const {
  constexpr std::int64_t steps_per_round = std::int64_t{1} << 24U;
  if (client.id >= 0) return {.node = client.id, .step = client.round * steps_per_round};
  return {.node = worker, .step = step - std::ssize(window_steps)};
}

std::span<StepRecord> Replica::steps_of_job() {
  return std::span(window_steps).subspan(static_cast<std::size_t>(steps_before_stop));
}

std::span<const StepRecord> Replica::steps_of_job() const {
  return std::span(window_steps).subspan(static_cast<std::size_t>(steps_before_stop));
}

void Replica::begin_window() {
  window_samples = 0;
  window_labels = 0;
  window_timing = {};
  window_done = false;
  steps_done = false;
  steps_before_stop = 0;
}

void for_each_tensor(Replica& replica, const TensorVisitor& visit) {
  for (Tensor* tensor : {&replica.weights, &replica.pulled, &replica.buffers}) visit(*tensor);
  for_each_tensor(replica.optimizer.moments, visit);
  for_each_tensor(replica.store, visit);
  for_each_tensor(replica.compression_errors, visit);
  for_each_tensor(replica.payload, visit);
  visit(replica.answer.weights);
  for_each_tensor(replica.answer.reply, visit);
  for_each_tensor(replica.answer.store, visit);
  for_each_tensor(replica.answer.client.store, visit);
  for (Payload& slice : replica.rest) for_each_tensor(slice, visit);
}

void to_device(Replica& replica, c10::Device device) {
  if (device.is_cpu()) return;
  replica.buffers = moved_to(replica.buffers, device);
  for_each_tensor(replica, mover_to(device));
}

void to_device(PeerState& peer, c10::Device device) {
  if (device.is_cpu()) return;
  const TensorVisitor visit = mover_to(device);
  visit(peer.replica);
  visit(peer.gradient);
  for_each_tensor(peer.optimizer.moments, visit);
  for_each_tensor(peer.store, visit);
  for (PeerMessage& message : peer.parked) visit(message.letter.tensor);
}

}  // namespace parasol
