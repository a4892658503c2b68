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
  dispatch<PeerEvent, Join, Lost>(message, [&](const auto& content) { on(content, context); });
}

void PeerServer::follow(const ShardCommand& command, Context& context) {
  state_->progress.time = command.time;
  ShardAck ack{.version = state_->progress.version, .hash = state_->hash};
  const bool starts = command.kind == Input::start;
  if (starts && training().planar()) ack.path.push_back(state_->centre);
  if (starts || command.kind == Input::extend) {
    state_->length = command.length;
    state_->first_retirement = {};
    for (int worker = 0; worker < training().workers(); ++worker) {
      Cursor& cursor = state_->workers[worker].cursor;
      cursor.quota = training().batches.quota(worker, command.length);
      state_->workers.set(worker, &WorkerStatus::retired, cursor.exhausted());
      start_peer(worker, starts ? state_->centre : Tensor(), context);
    }
  }
  recorder().input(command, ack.hash, /*cause=*/0);
  log(command, ack, context);
}

void PeerServer::start_peer(int worker, const Tensor& weights, Context& context) {
  const WorkerRecord& record = state_->workers[worker];
  ++log_.causes_pending;
  context.send(PeerStart{.worker = worker,
                         .quota = record.cursor.quota,
                         .weights = weights,
                         .buffers = weights.defined() ? state_->buffers : Tensor(),
                         .absent = !record.status.present,
                         .length = state_->length});
}

void PeerServer::on(const Join& join, Context& context) {
  const Tensor weights = model().weights;
  log_.peers.at(static_cast<std::size_t>(join.worker)).replica = weights;
  state_->workers.set(join.worker, &WorkerStatus::present, true);
  state_->workers.set(join.worker, &WorkerStatus::expected, false);
  start_peer(join.worker, weights, context);
  follow({.kind = Input::join, .worker = join.worker, .time = context.now()}, context);
}

void PeerServer::on(const Lost& lost, Context& context) {
  state_->workers.set(lost.worker, &WorkerStatus::present, false);
  state_->workers.set(lost.worker, &WorkerStatus::expected, lost.returns);
  log_.moved_since_evaluation = true;
  start_peer(lost.worker, {}, context);
  const Input kind = lost.returns ? Input::away : Input::lost;
  follow({.kind = kind, .worker = lost.worker, .time = context.now()}, context);
}

void PeerServer::on(const PeerEvent& event, Context& context) {
  const ShardCommand command{.kind = kind_of(event), .worker = event.worker, .time = context.now()};
  state_->progress.time = command.time;
  if (command.kind != Input::message) count_steps(event.worker, event.steps, event.buffers);
  if (command.kind == Input::divergence) end_in_divergence(event.worker, event.steps, 0, context);
  log_.causes_pending += event.effects - 1;
  note_replica(event);
  state_->progress.bytes += event.bytes;
  if (command.kind == Input::commit) count_commit(event);

  ShardAck ack{.version = state_->progress.version, .hash = state_->hash, .finite = event.finite};
  // The mean takes a pass over all peers, and moves little in a commit if they are many.
  constexpr int few_peers = 100;
  constexpr int points_in_round = 25;
  const int stride = training().workers() <= few_peers ? 1 : training().workers() / points_in_round;
  if (command.kind == Input::commit && training().planar() && ack.version % stride == 0)
    ack.path.push_back(model().weights);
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

std::vector<const Tensor*> PeerServer::replicas() const {
  const bool all_absent = state_->workers.absent() == training().workers();
  std::vector<const Tensor*> found;
  found.reserve(log_.peers.size());
  for (int worker = 0; const PeerRecord& record : log_.peers) {
    if (state_->workers[worker++].status.present || all_absent)
      found.push_back(record.replica.defined() ? &record.replica : &state_->centre);
  }
  return found;
}

double PeerServer::measure_consensus(const Tensor& weights) {
  const auto all = replicas();
  double sum = 0;
  for (const Tensor* own : all)
    sum += std::pow(kernels::distance(moved_to(*own, weights.device()), weights), 2);
  log_.travelled = kernels::distance(weights, state_->centre);
  return log_.consensus = sum / static_cast<double>(all.size());
}

Tensor PeerServer::mean_of_replicas() const {
  const auto all = replicas();
  const c10::Device device = state_->centre.device();
  const Tensor first = moved_to(*all.front(), device);
  const double share = 1 / static_cast<double>(all.size());
  Tensor offset = kernels::scaled_difference(first, first, 1);
  if (offset.numel() == 2 && offset.scalar_type() == at::kDouble) {
    // The same sums without tensors, since a 2-D problem logs this mean at every commit.
    const auto point = [](const Tensor& tensor) { return static_cast<double*>(tensor.data_ptr()); };
    const std::array start{point(first)[0], point(first)[1]};
    std::array sum{point(offset)[0], point(offset)[1]};
    for (const Tensor* replica : all) {
      const double* own = point(*replica);
      for (std::size_t i = 0; i < 2; ++i) sum[i] += (own[i] - start[i]) * share;
    }
    std::ranges::copy(sum, point(offset));
    return kernels::scaled_sum(first, offset, 1);
  }
  for (const Tensor* replica : all) {
    if (replica->is_same(*all.front())) continue;
    const Tensor own = moved_to(*replica, device);
    kernels::add_scaled(offset, kernels::scaled_difference(own, first, share), 1);
  }
  return kernels::scaled_sum(first, offset, 1);
}

}  // namespace parasol
