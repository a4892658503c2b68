#include "actors/server/peer_server.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

Input kind_of(const PeerEvent& event) {
  if (event.steps.empty()) return Input::message;
  return std::isfinite(event.steps.back().loss) ? Input::commit : Input::divergence;
}

PeerServer::PeerServer(const Training& training, Recorder recorder, MetricsSink& metrics,
                       std::unique_ptr<ServerState> state)
    : Server(training, std::move(recorder), metrics, *state),
      state_(std::move(state)),
      log_(state_->peer_log) {
  log_.peers.resize(static_cast<std::size_t>(training.workers()));
  to_device(*state_, training.devices.of_server());
}

void PeerServer::handle(const Message& message, Context& context) {
  dispatch<PeerEvent>(message, [&](const PeerEvent& event) { on(event, context); });
}

void PeerServer::follow(const ShardCommand& command, Context& context) {
  state_->progress.time = command.time;
  ShardAck ack{.version = state_->progress.version, .hash = state_->hash};
  const bool starts = command.kind == Input::start;
  if (starts && training().planar()) ack.path.push_back(state_->centre);
  if (command.kind != Input::finish) {
    state_->length = command.length;
    state_->first_retirement = {};
    for (int worker = 0; worker < training().workers(); ++worker) {
      Cursor& cursor = state_->workers[worker].cursor;
      cursor.quota = training().batches.quota(worker, command.length);
      state_->workers.set(worker, &WorkerStatus::retired, cursor.exhausted());
      ++log_.causes_pending;
      context.send(PeerStart{.worker = worker,
                             .quota = cursor.quota,
                             .weights = starts ? state_->centre : Tensor(),
                             .buffers = starts ? state_->buffers : Tensor()});
    }
  }
  recorder().input(command, ack.hash, /*cause=*/0);
  log(command, ack, context);
}

void PeerServer::on(const PeerEvent& event, Context& context) {
  const ShardCommand command{.kind = kind_of(event), .worker = event.worker, .time = context.now()};
  state_->progress.time = command.time;
  if (command.kind != Input::message) count_steps(event.worker, event.steps, event.buffers);
  if (command.kind == Input::divergence) end_in_divergence(event.worker, event.steps, 0, context);
  log_.causes_pending += event.effects - 1;
  note_replica(event);
  if (command.kind == Input::commit) count_commit(event);

  ShardAck ack{.version = state_->progress.version, .hash = state_->hash, .finite = event.finite};
  if (command.kind == Input::commit && training().planar()) ack.path.push_back(model().weights);
  recorder().input(command, ack.hash, event.cause);
  log(command, ack, context);
  context.acknowledge(event, state_->workers[event.worker].steps);
}

void PeerServer::note_replica(const PeerEvent& event) {
  PeerRecord& record = log_.peers.at(static_cast<std::size_t>(event.worker));
  record.events = event.number;
  if (!event.moved) return;
  record.replica = event.replica;
  record.moved_at = event.number;
  state_->hash = event.hash;
  log_.moved_since_evaluation = true;
}

void PeerServer::count_commit(const PeerEvent& event) {
  state_->count_commit(event.commit, event.worker, event.timing);
  state_->end_round_if_over(/*has_barrier=*/false, /*took_commits=*/false);
  ++state_->progress.version;
  state_->progress.bytes += event.bytes;
  const std::int64_t quota = training().batches.quota(event.worker, state_->length);
  if (state_->workers[event.worker].cursor.position >= quota) state_->retire(event.worker);
  recorder().commit(event.commit,
                    {.version = event.version,
                     .pulled = event.version - event.commit.staleness,
                     .staleness = event.commit.staleness,
                     .distance = event.distance,
                     .norm = event.norm,
                     .bytes = event.bytes,
                     .applied = true,
                     .metrics = std::vector(training().rule_info.metrics.size(), std::nan(""))},
                    event.timing, state_->progress);
}

std::vector<Table> PeerServer::tables() const { return with_causes(Server::tables()); }

bool PeerServer::is_whole() const {
  return std::ranges::none_of(log_.peers, &PeerRecord::replica_is_elsewhere);
}

void PeerServer::fetch_missing() {
  for (int worker = 0; worker < training().workers(); ++worker) {
    PeerRecord& record = log_.peers[static_cast<std::size_t>(worker)];
    if (record.replica_is_elsewhere())
      record.replica = remote().fetch_replica(worker, record.moved_at);
  }
}

ModelState PeerServer::model() {
  fetch_missing();
  return {.weights = mean_of_replicas(), .buffers = state_->buffers};
}

std::string PeerServer::awaited() const {
  return fmt::format("a message of rule {}, and none is on its way", training().rule_info.name);
}

std::string PeerServer::weights_after(const ShardCommand& command) const {
  return fmt::format("worker {}'s replica", command.worker);
}

Tensor PeerServer::mean_of_replicas() const {
  const auto& records = log_.peers;
  const auto replica = [&](const PeerRecord& record) -> const Tensor& {
    return record.replica.defined() ? record.replica : state_->centre;
  };
  const c10::Device device = state_->centre.device();
  const Tensor first = moved_to(replica(records.front()), device);
  const double share = 1 / static_cast<double>(records.size());
  Tensor offset = kernels::scaled_difference(first, first, 1);
  if (offset.numel() == 2 && offset.scalar_type() == at::kDouble) {
    // The same sums without tensors, since a 2-D problem logs this mean at every commit.
    const auto point = [](const Tensor& tensor) { return static_cast<double*>(tensor.data_ptr()); };
    const std::array start{point(first)[0], point(first)[1]};
    std::array sum{point(offset)[0], point(offset)[1]};
    for (const PeerRecord& record : records) {
      const double* own = point(replica(record));
      for (std::size_t i = 0; i < 2; ++i) sum[i] += (own[i] - start[i]) * share;
    }
    std::ranges::copy(sum, point(offset));
    return kernels::scaled_sum(first, offset, 1);
  }
  for (const PeerRecord& record : records) {
    if (replica(record).is_same(replica(records.front()))) continue;
    const Tensor own = moved_to(replica(record), device);
    kernels::add_scaled(offset, kernels::scaled_difference(own, first, share), 1);
  }
  return kernels::scaled_sum(first, offset, 1);
}

}  // namespace parasol
