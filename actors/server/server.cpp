#include "actors/server/server.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include "actors/protocol/evaluation_periods.hpp"
#include "optimizers/devices/transfer.hpp"

namespace parasol {

Server::Server(const Training& training, Recorder recorder, MetricsSink& metrics,
               ServerState& state)
    : training_(training),
      recorder_(std::move(recorder)),
      metrics_(metrics),
      state_(state),
      logged_version_(state.progress.version) {}

void Server::start(double length, Context& context) {
  follow({.kind = Input::start, .time = context.now(), .length = length}, context);
  if (training_.evaluates_curve()) evaluate();
}

void Server::extend(double length, Context& context) {
  recorder_.extension(state_.length, length);
  follow({.kind = Input::extend, .time = context.now(), .length = length}, context);
}

void Server::finish(Context& context) {
  follow({.kind = Input::finish, .time = context.now()}, context);
  const std::int64_t version = state_.progress.version;
  const bool ends_in_empty_rounds =
      training_.has_clients() && state_.evaluated.rounds != state_.progress.rounds;
  if (state_.evaluated.version == version && !ends_in_empty_rounds && !needs_final_evaluation())
    return;
  std::erase_if(state_.unevaluated, [&](const Snapshot& kept) { return kept.version == version; });
  evaluate();
}

void Server::count_steps(int worker, const std::vector<StepRecord>& steps, const Tensor& buffers) {
  state_.progress.train_seconds = metrics_.wall_time();
  // Its losses and its statistics say nothing about the model.
  if (training_.robustness.is_faulty(worker)) {
    state_.progress.steps += std::ssize(steps);
    return;
  }
  recorder_.steps(worker, steps, state_.workers[worker].steps, state_.progress.steps);
  state_.progress.count_steps(steps);
  if (buffers.defined()) state_.take_buffers(on_host(buffers));
}

void Server::end_in_divergence(int worker, const std::vector<StepRecord>& steps,
                               std::int64_t staleness, Context& context) {
  const std::int64_t taken = state_.workers[worker].steps += std::ssize(steps);
  context.end({.status = Status::diverged,
               .reason = fmt::format("worker {}'s loss is {} at its step {}, with staleness {}",
                                     worker, steps.back().loss, taken - 1, staleness)});
}

void Server::log(const ShardCommand& command, const ShardAck& ack, Context& context) {
  std::int64_t version = ack.version - std::ssize(ack.path);
  for (const Tensor& point : ack.path) recorder_.centre(++version, point);
  hash_ = ack.hash;
  metrics_.record(recorder_.rows(), state_.progress);

  const bool updated = std::exchange(logged_version_, ack.version) != ack.version;
  if (!ack.finite) {
    context.end({.status = Status::diverged,
                 .reason = fmt::format("{} is not finite, after {} steps", weights_after(command),
                                       state_.progress.steps)});
  } else if (updated && evaluation_due()) {
    evaluate();
  } else if (updated && snapshot_due()) {
    state_.unevaluated.push_back(snapshot());
  }
  if (command.kind != Input::finish) check_for_end(context);
}

void Server::record_workers(double now) {
  // A wait is logged with the window that follows it, and a parked worker has none to come.
  WorkerTable totals = state_.workers;
  for (const ParkedPull& pull : state_.parked) {
    WorkerRecord& record = totals[pull.worker];
    if (record.commits == 0 || !pull.starts_window) continue;
    record.seconds.transfer += pull.transfer;
    record.seconds.waiting += std::max(0.0, now - record.idle_since - pull.transfer);
  }
  recorder_.workers(totals);
  metrics_.record(recorder_.rows(), state_.progress);
}

void Server::check_for_end(Context& context) const {
  if (StopReason stop = stop_reason(); stop.status != Status::running) context.end(std::move(stop));
}

StopReason Server::stop_reason() const {
  const WorkerTable& workers = state_.workers;
  const auto finished = [](const char* reason) { return StopReason{Status::finished, reason}; };
  const char* whole_length = training_.has_examples() ? "completed all epochs" : "took all steps";
  if (static_cast<double>(state_.progress.commits) >= training_.budget.commits) {
    return finished("reached max-commits");
  }
  if (static_cast<double>(state_.progress.samples) >= training_.budget.samples) {
    return finished(training_.length_is_shared ? whole_length : "reached max-samples");
  }
  if (state_.progress.labels >= training_.budget.tokens) return finished("reached max-tokens");
  if (static_cast<double>(state_.progress.steps) >= training_.budget.steps) {
    return finished("took all steps");
  }
  if (static_cast<double>(state_.progress.rounds) >= training_.budget.rounds) {
    return finished("reached max-rounds");
  }
  if (expects_input()) return {};
  if (workers.live() == 0 && workers.retired() > 0) return finished(whole_length);
  if (workers.live() == 0) return {Status::failed, "every worker has crashed, and none returns"};

  std::vector<int> waiting;
  for (int worker = 0; worker < training_.workers() && waiting.size() < 10; ++worker) {
    if (workers[worker].status.live()) waiting.push_back(worker);
  }
  return {Status::failed, fmt::format("deadlock: all {} live workers ({}) wait for {}",
                                      workers.live(), fmt::join(waiting, ", "), awaited())};
}

bool Server::evaluation_due() const {
  const Progress& now = state_.progress;
  const Progress& last = state_.evaluated;
  if (const auto& schedule = training_.eval_schedule) {
    return std::floor(schedule->evaluations(now.samples)) >
           std::floor(schedule->evaluations(last.samples));
  }
  const std::int64_t samples = training_.eval_samples;
  const double seconds = training_.eval_seconds;
  return (samples > 0 && now.samples / samples > last.samples / samples) ||
         (seconds > 0 &&
          evaluation_periods(now.time, seconds) > evaluation_periods(last.time, seconds));
}

bool Server::snapshot_due() const {
  if (!training_.eval_target) return false;
  const auto& kept = state_.unevaluated;
  const std::int64_t last = kept.empty() ? state_.evaluated.samples : kept.back().samples;
  const EvaluationSchedule& schedule = *training_.eval_schedule;
  return std::floor(schedule.snapshots(state_.progress.samples)) >
         std::floor(schedule.snapshots(last));
}

Snapshot Server::snapshot() {
  const Progress& progress = state_.progress;
  Snapshot taken{.model = model(),
                 .version = progress.version,
                 .samples = progress.samples,
                 .time = progress.time,
                 .wall_time = metrics_.wall_time(),
                 .labels = progress.labels,
                 .rounds = progress.rounds};
  taken.consensus = measure_consensus(taken.model.weights);
  return taken;
}

void Server::evaluate() {
  state_.evaluated = state_.progress;
  on_evaluation();
  Snapshot latest = snapshot();
  latest.earlier = std::exchange(state_.unevaluated, {});
  const double began = latest.wall_time;
  metrics_.evaluate(std::move(latest));
  evaluation_seconds_ += metrics_.wall_time() - began;
}

}  // namespace parasol
