#include "actors/machines/server.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <fmt/ranges.h>

#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

Server::Server(const Training& training, Recorder recorder, ServerState state)
    : training_(training),
      rule_(*training.rule),
      recorder_(std::move(recorder)),
      state_(std::move(state)) {}

ServerState Server::initial_state(const Training& training, const std::vector<int>& absent) {
  std::vector<Seat> seats(static_cast<std::size_t>(training.workers()));
  for (const int worker : absent) {
    seats.at(static_cast<std::size_t>(worker)).standing = {.present = false, .expected = true};
  }
  ServerState state;
  state.centre = training.objective->initial_weights();
  state.hash = kernels::fingerprint(state.centre).hash;
  state.roster = Roster(std::move(seats));
  return state;
}

void Server::start(double length, Context& context) {
  begin_input(context);
  state_.length = length;
  recorder_.centre(0, state_.centre);
  for (int worker = 0; worker < training_.workers(); ++worker) {
    if (state_.roster[worker].standing.live()) request({.worker = worker}, context);
  }
  end_input(Input::start, -1, context);
  if (training_.eval_samples > 0 || training_.eval_seconds > 0) evaluate(context);
}

void Server::extend(double length, Context& context) {
  begin_input(context);
  recorder_.extension(std::exchange(state_.length, length), length);
  for (int worker = 0; worker < training_.workers(); ++worker) {
    const Seat& seat = state_.roster[worker];
    if (seat.standing.retired && seat.cursor.position < training_.batches.quota(worker, length)) {
      state_.roster.set(worker, &Standing::retired, false);
      if (seat.standing.present) state_.parked.push_back({.worker = worker});
    }
  }
  state_.first_retirement = {};
  rule_.on_change(*this);
  release_parked(context);
  end_input(Input::extend, -1, context);
}

void Server::finish(Context& context) {
  begin_input(context);
  rule_.on_finish(*this);
  end_input(Input::finish, -1, context);
  if (state_.evaluated.version != version()) evaluate(context);
}

void Server::handle(const Pull& pull, Context& context) {
  begin_input(context);
  request({.worker = pull.worker, .starts_window = false, .transfer = pull.transfer}, context);
  end_input(Input::pull, pull.worker, context);
}

void Server::handle(const Push& push, Context& context) {
  begin_input(context);
  Seat& seat = state_.roster[push.worker];
  const std::int64_t staleness = version() - seat.fresh_at;
  recorder_.steps(push, seat.steps, state_.progress.steps);
  state_.progress.count_steps(push.steps);
  state_.progress.train_seconds = context.wall_time();
  seat.steps += push.commit.steps;
  if (push.diverged()) {
    context.end(
        {.status = Status::diverged,
         .reason = fmt::format("worker {}'s loss is {} at its step {}, with staleness {}",
                               push.worker, push.steps.back().loss, seat.steps - 1, staleness)});
    end_input(Input::divergence, push.worker, context);
    return;
  }

  const Verdict verdict = take_commit(push, staleness, context);
  const bool retires = seat.cursor.position >= training_.batches.quota(push.worker, state_.length);
  if (retires) {
    state_.roster.set(push.worker, &Standing::retired, true);
    if (state_.first_retirement.commits == 0) state_.first_retirement = state_.progress;
  }
  rule_.on_change(*this);
  // Asking every parked pull again after each held commit would make a round quadratic.
  if (verdict != Verdict::held || retires || !holds_commit_of(push.worker)) release_parked(context);
  if (!retires) answer_commit(push, context);
  end_input(Input::commit, push.worker, context);
}

Verdict Server::take_commit(const Push& push, std::int64_t staleness, Context& context) {
  Seat& seat = state_.roster[push.worker];
  Commit commit = push.commit;
  commit.staleness = staleness;
  CommitFacts facts{.version = version(),
                    .pulled = seat.served_version,
                    .distance = kernels::distance(seat.served, state_.centre),
                    .norm = kernels::norm(commit.tensor),
                    .time = time(),
                    .wall_time = state_.progress.train_seconds};
  if (!std::isfinite(facts.norm) && !kernels::fingerprint(commit.tensor).finite) {
    context.end({.status = Status::diverged,
                 .reason = fmt::format(
                     "worker {}'s commit is not finite after its step {}, with staleness {}",
                     push.worker, seat.steps - 1, staleness)});
  }

  const Verdict verdict = rule_.on_commit(*this, commit);
  facts.applied = verdict != Verdict::dropped;
  recorder_.commit(state_.progress.commits, commit, facts, metrics_, push.timing);

  seat.cursor.position += commit.samples;
  ++seat.commits;
  seat.seconds.computing += push.timing.computing;
  seat.seconds.waiting += push.timing.waiting;
  seat.seconds.transfer += push.timing.transfer;
  seat.idle_since = push.timing.start + push.timing.computing;
  ++state_.progress.commits;
  state_.progress.samples += commit.samples;
  state_.progress.staleness_sum += staleness;
  if (verdict == Verdict::held) {
    state_.roster.set(push.worker, &Standing::has_held_commit, true);
    state_.held_samples += commit.samples;
    state_.held.push_back(std::move(commit));
  }
  return verdict;
}

void Server::answer_commit(const Push& push, Context& context) {
  Seat& seat = state_.roster[push.worker];
  // A worker at the end of the quota that it knew is idle, though the quota has since been raised.
  if (training_.rule_info.exchange == Exchange::commit_then_pull || seat.cursor.exhausted()) {
    request({.worker = push.worker, .transfer = push.transfer}, context);
  } else {
    // It is already training on the pull before this commit; its own update is not staleness.
    seat.fresh_at = seat.served_version + (version() - version_before_);
  }
}

void Server::handle(const Join& join, Context& context) {
  begin_input(context);
  state_.roster.set(join.worker, &Standing::present, true);
  state_.roster.set(join.worker, &Standing::expected, false);
  rule_.on_change(*this);
  release_parked(context);
  if (state_.roster[join.worker].standing.live()) request({.worker = join.worker}, context);
  end_input(Input::join, join.worker, context);
}

void Server::handle(const Lost& lost, Context& context) {
  begin_input(context);
  state_.roster.set(lost.worker, &Standing::present, false);
  state_.roster.set(lost.worker, &Standing::expected, lost.returns);
  std::erase_if(state_.parked, [&](const ParkedPull& pull) { return pull.worker == lost.worker; });
  rule_.on_change(*this);
  release_parked(context);
  end_input(lost.returns ? Input::away : Input::lost, lost.worker, context);
}

void Server::record_workers(Context& context) {
  // A wait is logged with the window that follows it, and a parked worker has none to come.
  Roster totals = state_.roster;
  for (const ParkedPull& pull : state_.parked) {
    Seat& seat = totals[pull.worker];
    if (seat.commits == 0 || !pull.starts_window) continue;
    seat.seconds.transfer += pull.transfer;
    seat.seconds.waiting += std::max(0.0, context.now() - seat.idle_since - pull.transfer);
  }
  recorder_.workers(totals);
  context.record(recorder_.rows(), state_.progress);
}

void Server::begin_input(Context& context) {
  state_.progress.time = context.now();
  version_before_ = version();
  metrics_.assign(training_.rule_info.metrics.size(), std::nan(""));
}

void Server::end_input(Input kind, int worker, Context& context) {
  state_.settled_samples = state_.progress.samples - state_.held_samples;
  bool finite = true;
  if (version() != version_before_) {
    const auto fingerprint = kernels::fingerprint(state_.centre);
    state_.hash = fingerprint.hash;
    finite = fingerprint.finite;
  }
  recorder_.input(kind, worker, time(), state_.hash);
  context.record(recorder_.rows(), state_.progress);
  if (!finite) {
    context.end({.status = Status::diverged,
                 .reason = fmt::format("version {} of the centre is not finite, after {} steps",
                                       version(), state_.progress.steps)});
  } else if (version() != version_before_ && evaluation_due()) {
    evaluate(context);
  }
  if (kind != Input::finish) check_for_end(context);
}

void Server::check_for_end(Context& context) const {
  const Roster& roster = state_.roster;
  const auto end = [&](Status status, std::string reason) {
    context.end({.status = status, .reason = std::move(reason)});
  };
  if (static_cast<double>(state_.progress.commits) >= training_.budget.commits) {
    end(Status::finished, "reached max-commits");
  } else if (static_cast<double>(state_.progress.samples) >= training_.budget.samples) {
    end(Status::finished, "reached max-samples");
  } else if (roster.expected() > 0 || roster.live() > std::ssize(state_.parked)) {
    return;
  } else if (roster.live() > 0) {
    std::vector<int> waiting(std::min<std::size_t>(state_.parked.size(), 10));
    for (std::size_t i = 0; i < waiting.size(); ++i) waiting[i] = state_.parked[i].worker;
    end(Status::failed,
        fmt::format("deadlock: all {} live workers ({}) wait for rule {} to let them read, and it "
                    "holds {} commits",
                    roster.live(), fmt::join(waiting, ", "), training_.rule_info.name,
                    state_.held.size()));
  } else if (roster.retired() > 0) {
    end(Status::finished, training_.analytic() ? "took all steps" : "completed all epochs");
  } else {
    end(Status::failed, "every worker has crashed, and none returns");
  }
}

void Server::request(const ParkedPull& pull, Context& context) {
  if (rule_.may_read(*this, pull.worker)) {
    serve(pull, context);
  } else {
    state_.parked.push_back(pull);
  }
}

void Server::release_parked(Context& context) {
  for (const ParkedPull& pull : std::exchange(state_.parked, {})) request(pull, context);
}

void Server::serve(const ParkedPull& pull, Context& context) {
  Seat& seat = state_.roster[pull.worker];
  seat.served = state_.centre;
  seat.served_version = version();
  seat.cursor.quota = training_.batches.quota(pull.worker, state_.length);
  if (pull.starts_window) seat.fresh_at = version();
  context.send(Centre{.worker = pull.worker,
                      .weights = state_.centre,
                      .samples = state_.progress.samples,
                      .live_workers = live_workers(),
                      .cursor = seat.cursor,
                      .step = seat.steps,
                      .transfer = pull.transfer});
}

bool Server::evaluation_due() const {
  const Progress& now = state_.progress;
  const Progress& last = state_.evaluated;
  const std::int64_t samples = training_.eval_samples;
  const double seconds = training_.eval_seconds;
  // The allowance keeps 0.3 s from counting as short of three times 0.1 s.
  const auto periods = [&](double time) { return std::floor(time / seconds + 1e-9); };
  return (samples > 0 && now.samples / samples > last.samples / samples) ||
         (seconds > 0 && periods(now.time) > periods(last.time));
}

void Server::evaluate(Context& context) {
  state_.evaluated = state_.progress;
  context.evaluate({.weights = state_.centre,
                    .version = version(),
                    .samples = state_.progress.samples,
                    .time = time(),
                    .wall_time = context.wall_time()});
}

void Server::set_centre(Tensor weights) {
  if (!weights.defined() || weights.sizes() != state_.centre.sizes() ||
      weights.scalar_type() != state_.centre.scalar_type()) {
    throw std::invalid_argument("the rule's new centre differs from the old in shape or type");
  }
  state_.centre = weights.contiguous();
  recorder_.centre(++state_.progress.version, state_.centre);
}

void Server::optimizer_step(const Tensor& gradient) {
  Tensor next = state_.centre.clone();
  training_.optimizer->step(next, gradient, lr(), state_.optimizer);
  set_centre(std::move(next));
}

bool Server::holds_commit_of(int worker) const {
  return state_.roster[worker].standing.has_held_commit;
}

bool Server::holds_commit_of_every_live_worker() const {
  return state_.roster.live_without_held_commit() == 0;
}

std::vector<Commit> Server::take_held() {
  auto held = std::exchange(state_.held, {});
  state_.held_samples = 0;
  for (const Commit& commit : held) {
    state_.roster.set(commit.worker, &Standing::has_held_commit, false);
  }
  std::ranges::stable_sort(held, {}, &Commit::worker);
  return held;
}

void Server::record(std::string_view metric, double value) {
  const auto& declared = training_.rule_info.metrics;
  const auto found = std::ranges::find(declared, metric, &Metric::name);
  if (found == declared.end()) {
    throw std::logic_error(fmt::format("the rule records '{}': add it to its metrics", metric));
  }
  metrics_[static_cast<std::size_t>(found - declared.begin())] = value;
}

}  // namespace parasol
