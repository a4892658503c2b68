#include "actors/server/parameter_server.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "actors/protocol/slices.hpp"

namespace parasol {

ParameterServer::ParameterServer(const Training& training, Recorder recorder, MetricsSink& metrics,
                                 ShardGroup& shards)
    : Server(training, std::move(recorder), metrics, shards.at(0).state()), shards_(shards) {}

void ParameterServer::handle(const Message& message, Context& context) {
  dispatch<Push, Pull, Join, Lost, Due>(message,
                                        [&](const auto& content) { on(content, context); });
}

void ParameterServer::on(const Push& push, Context& context) {
  const WorkerRecord& record = state().workers[push.worker];
  if (push.generation != record.generation) return;
  const ShardCommand command{.kind = push.diverged() ? Input::divergence : Input::commit,
                             .worker = push.worker,
                             .time = context.now()};
  count_steps(push.worker, push.steps, is_lost(training(), push) ? Tensor() : push.buffers);
  const ShardAck ack = command_shards(command, &push, context);
  if (push.diverged()) {
    end_in_divergence(push.worker, push.steps, ack.version - record.fresh_at, context);
  } else {
    recorder().commit(push.commit, ack.commit, push.timing, state().progress, push.client);
  }
  if (!ack.commit.finite) {
    context.end({.status = Status::diverged,
                 .reason = fmt::format(
                     "worker {}'s commit is not finite after its step {}, with staleness {}",
                     push.worker, record.steps - 1, ack.commit.staleness)});
  }
  log(command, ack, context);
}

void ParameterServer::on(const Pull& pull, Context& context) {
  if (pull.generation != state().workers[pull.worker].generation) return;
  follow({.kind = Input::pull,
          .worker = pull.worker,
          .time = context.now(),
          .transfer = pull.transfer},
         context);
}

void ParameterServer::on(const Join& join, Context& context) {
  follow({.kind = Input::join, .worker = join.worker, .time = context.now()}, context);
}

void ParameterServer::on(const Lost& lost, Context& context) {
  const Input kind = lost.returns ? Input::away : Input::lost;
  follow({.kind = kind, .worker = lost.worker, .time = context.now()}, context);
}

void ParameterServer::on(const Due& due, Context& context) {
  const int place = state().deferred.place_of(due);
  follow({.kind = Input::due, .worker = place, .time = context.now()}, context);
}

void ParameterServer::follow(const ShardCommand& command, Context& context) {
  log(command, command_shards(command, nullptr, context), context);
}

ShardAck ParameterServer::command_shards(const ShardCommand& command, const Push* push,
                                         Context& context) {
  if (!is_whole()) remote().announce(command);
  acks_.clear();
  follow_together(training(), shards_, command, push, context, acks_);
  if (!is_whole()) remote().collect(acks_);
  ShardAck ack = combined(training(), acks_);
  shards_.at(0).state().progress.bytes += ack.bytes;
  for (const Due& due : ack.dues) context.send(due);
  recorder().input(command, ack.hash);
  return ack;
}

ModelState ParameterServer::model() {
  ModelState model = shards_.at(0).model();
  if (training().servers == 1) return model;
  std::vector<Tensor> slices;
  for (int shard = 0; shard < training().servers; ++shard) {
    const auto here = shards_.find(shard);
    slices.push_back(here != shards_.end() ? here->second.state().centre
                                           : remote().fetch_slice(shard));
  }
  model.weights = joined(slices, state().centre.device());
  return model;
}

bool ParameterServer::expects_input() const {
  const int live = state().workers.live();
  return state().workers.expected() > 0 || live > std::ssize(state().parked) ||
         (live > 0 && !state().deferred.empty());
}

std::string ParameterServer::awaited() const {
  return fmt::format("rule {} to let them read, and it holds {} commits", training().rule_info.name,
                     state().held.size());
}

std::string ParameterServer::weights_after(const ShardCommand& /*command*/) const {
  return fmt::format("version {} of the centre", state().progress.version);
}

bool ParameterServer::needs_final_evaluation() const {
  // After a discarded round, the curve must still reach the run's end.
  const std::int64_t held = std::ssize(state().held);
  return held > 0 && (training().discards_short_round || training().robustness.is_too_short(held));
}

}  // namespace parasol
