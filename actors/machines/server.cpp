#include "actors/machines/server.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include "actors/machines/ledger.hpp"
#include "actors/machines/slices.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

Server::Server(const Training& training, Recorder recorder, std::vector<ServerState> states)
    : training_(training), recorder_(std::move(recorder)) {
  for (ServerState& state : states) {
    const auto index = static_cast<int>(shards_.size());
    shards_.try_emplace(index, training, index, std::move(state));
  }
  logged_version_ = state().progress.version;
}

std::vector<ServerState> Server::initial_states(const Training& training,
                                                const std::vector<int>& absent) {
  std::vector<Seat> seats(static_cast<std::size_t>(training.workers()));
  for (const int worker : absent) {
    seats.at(static_cast<std::size_t>(worker)).standing = {.present = false, .expected = true};
  }
  const Tensor weights = training.objective->initial_weights();
  std::vector<ServerState> states;
  for (int shard = 0; shard < training.servers; ++shard) {
    ServerState& state = states.emplace_back();
    state.centre = training.servers == 1 ? weights : slice_of(training, weights, shard).clone();
    state.hash = kernels::fingerprint(state.centre).hash;
    state.roster = Roster(seats);
  }
  states.front().buffers = training.objective->initial_buffers();
  return states;
}

void Server::start(double length, Context& context) {
  const Order order{.kind = Input::start, .time = context.now(), .length = length};
  log(order, give(order, nullptr, context), context);
  if (training_.evaluates_curve()) evaluate(context);
}

void Server::extend(double length, Context& context) {
  recorder_.extension(state().length, length);
  const Order order{.kind = Input::extend, .time = context.now(), .length = length};
  log(order, give(order, nullptr, context), context);
}

void Server::finish(Context& context) {
  const Order order{.kind = Input::finish, .time = context.now()};
  log(order, give(order, nullptr, context), context);
  // Peers may have moved each other since the last commit. After a discarded round, the curve must
  // still reach the run's end.
  const bool discarded = training_.discards_short_round && !state().held.empty();
  if (state().evaluated.version != state().progress.version || state().moved_since_evaluation ||
      discarded) {
    std::erase_if(lead().unevaluated,
                  [&](const Snapshot& kept) { return kept.version == state().progress.version; });
    evaluate(context);
  }
}

void Server::handle(const Pull& pull, Context& context) {
  if (pull.life != state().roster[pull.worker].life) return;
  const Order order{
      .kind = Input::pull, .worker = pull.worker, .time = context.now(), .transfer = pull.transfer};
  log(order, give(order, nullptr, context), context);
}

void Server::handle(const Push& push, Context& context) {
  const Seat& seat = state().roster[push.worker];
  if (push.life != seat.life) return;
  const Order order{.kind = push.diverged() ? Input::divergence : Input::commit,
                    .worker = push.worker,
                    .time = context.now()};
  count_steps(push.worker, push.steps, push.buffers, context);
  const ShardTally tally = give(order, &push, context);
  if (push.diverged()) {
    end_in_divergence(push.worker, push.steps, tally.version - seat.fresh_at, context);
  } else {
    recorder_.commit(push.commit, tally.commit, push.timing, state().progress);
  }
  if (!tally.commit.finite) {
    context.end({.status = Status::diverged,
                 .reason = fmt::format(
                     "worker {}'s commit is not finite after its step {}, with staleness {}",
                     push.worker, seat.steps - 1, tally.commit.staleness)});
  }
  log(order, tally, context);
}

void Server::handle(const Join& join, Context& context) {
  const Order order{.kind = Input::join, .worker = join.worker, .time = context.now()};
  log(order, give(order, nullptr, context), context);
}

void Server::handle(const Lost& lost, Context& context) {
  const Order order{.kind = lost.returns ? Input::away : Input::lost,
                    .worker = lost.worker,
                    .time = context.now()};
  log(order, give(order, nullptr, context), context);
}

void Server::handle(const Account& account, Context& context) {
  const Order order{.kind = kind_of(account), .worker = account.worker, .time = context.now()};
  lead().progress.time = order.time;
  if (order.kind != Input::letter) {
    count_steps(account.worker, account.steps, account.buffers, context);
  }
  if (order.kind == Input::divergence) end_in_divergence(account.worker, account.steps, 0, context);
  ShardTally tally = enter_account(training_, lead(), account);
  if (order.kind == Input::commit) {
    recorder_.commit(account.commit, tally.commit, account.timing, state().progress);
    if (training_.planar()) tally.path.push_back(model().weights);
  }
  log(order, tally, context, account.cause);
  context.acknowledge(account, state().roster[account.worker].steps);
}

ShardTally Server::give(Order order, const Push* push, Context& context) {
  if (training_.peer) return order_peers(training_, lead(), order, context);
  const bool spread = std::ssize(shards_) < training_.servers;
  if (spread) remote_->announce(order);
  tallies_.clear();
  follow_together(training_, shards_, order, push, context, tallies_);
  if (spread) remote_->collect(tallies_);
  return combined(training_, tallies_);
}

void Server::count_steps(int worker, const std::vector<StepRecord>& steps, const Tensor& buffers,
                         Context& context) {
  ServerState& counts = lead();
  recorder_.steps(worker, steps, counts.roster[worker].steps, counts.progress.steps);
  counts.progress.count_steps(steps);
  counts.progress.train_seconds = context.wall_time();
  if (buffers.defined()) counts.take_buffers(on_host(buffers));
}

void Server::end_in_divergence(int worker, const std::vector<StepRecord>& steps,
                               std::int64_t staleness, Context& context) {
  const std::int64_t taken = lead().roster[worker].steps += std::ssize(steps);
  context.end({.status = Status::diverged,
               .reason = fmt::format("worker {}'s loss is {} at its step {}, with staleness {}",
                                     worker, steps.back().loss, taken - 1, staleness)});
}

void Server::log(const Order& order, const ShardTally& tally, Context& context, int cause) {
  std::int64_t version = tally.version - std::ssize(tally.path);
  for (const Tensor& point : tally.path) recorder_.centre(++version, point);
  hash_ = tally.hash;
  recorder_.input(order.kind, order.worker, order.time, hash_, cause);
  context.record(recorder_.rows(), state().progress);

  const bool updated = std::exchange(logged_version_, tally.version) != tally.version;
  if (!tally.finite) {
    const std::string what = training_.peer
                                 ? fmt::format("worker {}'s replica", order.worker)
                                 : fmt::format("version {} of the centre", tally.version);
    context.end(
        {.status = Status::diverged,
         .reason = fmt::format("{} is not finite, after {} steps", what, state().progress.steps)});
  } else if (updated && evaluation_due()) {
    evaluate(context);
  } else if (updated && snapshot_due()) {
    lead().unevaluated.push_back(snapshot(context));
  }
  if (order.kind != Input::finish) check_for_end(context);
}

void Server::record_workers(Context& context) {
  // A wait is logged with the window that follows it, and a parked worker has none to come.
  Roster totals = state().roster;
  for (const ParkedPull& pull : state().parked) {
    Seat& seat = totals[pull.worker];
    if (seat.commits == 0 || !pull.starts_window) continue;
    seat.seconds.transfer += pull.transfer;
    seat.seconds.waiting += std::max(0.0, context.now() - seat.idle_since - pull.transfer);
  }
  recorder_.workers(totals);
  context.record(recorder_.rows(), state().progress);
}

void Server::check_for_end(Context& context) const {
  if (Ending ending = ending_of(training_, state()); ending.status != Status::running) {
    context.end(std::move(ending));
  }
}

bool Server::is_whole() const {
  const auto is_here = [](const Seat& seat) { return seat.accounts == 0 || seat.served.defined(); };
  return std::ssize(shards_) == training_.servers &&
         std::ranges::all_of(state().roster.seats(), is_here);
}

void Server::fetch_replicas() {
  for (int worker = 0; worker < training_.workers(); ++worker) {
    Seat& seat = lead().roster[worker];
    if (seat.accounts == 0 || seat.served.defined()) continue;
    seat.served = remote_->fetch_replica(worker, seat.served_version);
  }
}

ModelState Server::model() {
  ModelState model = shards_.begin()->second.model();
  if (training_.peer) {
    fetch_replicas();
    model.weights = mean_of_replicas(state());
  } else if (training_.servers > 1) {
    std::vector<Tensor> slices;
    for (int shard = 0; shard < training_.servers; ++shard) {
      const auto here = shards_.find(shard);
      slices.push_back(here != shards_.end() ? here->second.state().centre
                                             : remote_->fetch_slice(shard));
    }
    model.weights = joined(slices, state().centre.device());
  }
  return model;
}

bool Server::evaluation_due() const {
  const Progress& now = state().progress;
  const Progress& last = state().evaluated;
  if (const auto& schedule = training_.eval_schedule) {
    return std::floor(schedule->evaluations(now.samples)) >
           std::floor(schedule->evaluations(last.samples));
  }
  const std::int64_t samples = training_.eval_samples;
  const double seconds = training_.eval_seconds;
  // The allowance keeps 0.3 s from counting as short of three times 0.1 s.
  const auto periods = [&](double time) { return std::floor(time / seconds + 1e-9); };
  return (samples > 0 && now.samples / samples > last.samples / samples) ||
         (seconds > 0 && periods(now.time) > periods(last.time));
}

bool Server::snapshot_due() const {
  if (!training_.eval_target) return false;
  const auto& kept = state().unevaluated;
  const std::int64_t last = kept.empty() ? state().evaluated.samples : kept.back().samples;
  const EvaluationSchedule& schedule = *training_.eval_schedule;
  return std::floor(schedule.snapshots(state().progress.samples)) >
         std::floor(schedule.snapshots(last));
}

Snapshot Server::snapshot(Context& context) {
  const Progress& progress = state().progress;
  return {.model = model(),
          .version = progress.version,
          .samples = progress.samples,
          .time = progress.time,
          .wall_time = context.wall_time()};
}

void Server::evaluate(Context& context) {
  lead().evaluated = state().progress;
  lead().moved_since_evaluation = false;
  Snapshot latest = snapshot(context);
  latest.earlier = std::exchange(lead().unevaluated, {});
  context.evaluate(std::move(latest));
}

}  // namespace parasol
