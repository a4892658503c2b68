#include "actors/clocks/real_clock.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "actors/cluster/durations.hpp"

namespace parasol {

RealClock::RealClock(const Stage& stage, const Cluster& cluster, ActorSystem& system)
    : Clock(stage), cluster_(cluster), actors_(system, MachineActors::Threading::parallel, *this) {
  allowances_.resize(stage.workers.size());
  stage.pool.pause();
}

double RealClock::now() const {
  const double time = at_rest_ ? time_at_rest_ : in_motion_.seconds();
  return std::min(time, stage().training.budget.seconds);
}

void RealClock::restore(ClockState state) {
  time_at_rest_ = to_seconds(state.now);
  stage().pool.discard();
  std::vector<bool> window_over(stage().workers.size());
  for (Event& event : state.events) {
    const auto* trained = std::get_if<Trained>(&event.message);
    if (trained != nullptr && stage().worker(trained->worker).is_current(*trained)) {
      window_over[static_cast<std::size_t>(trained->worker)] = true;
    }
    const std::scoped_lock lock(mutex_);
    if (event.due > state.now) {
      delayed_.emplace(to_seconds(event.due), std::move(event.message));
    } else {
      kept_.push_back(std::move(event.message));
    }
  }
  // Whoever has waited longest goes first, as before the checkpoint.
  std::multimap<double, const Worker*> training;
  for (const Worker& worker : stage().workers) {
    const auto id = static_cast<std::size_t>(worker.job()->worker());
    allowances_[id] = {.entered = worker.state().peer.steps, .waiting = nullptr};
    if (hosts(worker.job()->worker()) && worker.is_training() && !window_over[id]) {
      training.emplace(worker.state().idle_since, &worker);
    }
  }
  for (const auto& [since, worker] : training) train(worker->job());
}

ClockState RealClock::save() const {
  // Rounded up, so that logged times never run backwards across a resume.
  ClockState state{.now = to_nanoseconds(now()) + 1, .wall_time = wall_time()};
  const std::scoped_lock lock(mutex_);
  for (const Message& message : kept_) state.events.push_back({.due = 0, .message = message});
  for (const auto& [due, message] : delayed_) {
    state.events.push_back({.due = to_nanoseconds(due), .message = message});
  }
  return state;
}

std::vector<Event> RealClock::take_events() {
  std::vector<Event> events = RealClock::save().events;
  const std::scoped_lock lock(mutex_);
  kept_.clear();
  delayed_.clear();
  return events;
}

Attributes RealClock::measurements() const {
  if (server_commits_ == 0) return {};
  return {{"server_seconds_per_commit", server_seconds_ / static_cast<double>(server_commits_)}};
}

void RealClock::run_until_halted() {
  set_in_motion();
  keep_moving();
  come_to_rest();
}

void RealClock::keep_moving() {
  while (!stage().control.halting()) {
    const double until_deadline = stage().training.budget.seconds - now();
    stage().control.wait(
        std::min({release_delayed(), stage().server != nullptr ? until_deadline : 1, 0.1}));
    attend();
    check_deadline();
  }
}

void RealClock::set_in_motion() {
  double demand = 0;
  for (int worker = 0; worker < stage().training.workers(); ++worker) {
    if (!hosts(worker)) continue;
    demand += cluster_.speeds.empty() ? 1 : cluster_.speeds[static_cast<std::size_t>(worker)];
  }
  load_ = std::max(1.0, demand / stage().pool.threads());
  in_motion_ = Stopwatch(time_at_rest_);
  {
    // All in one go, or a woken actor's next message could overtake a kept one.
    const std::scoped_lock lock(mutex_);
    at_rest_ = false;
    in_mailboxes_ += static_cast<int>(kept_.size());
    for (Message& message : std::exchange(kept_, {})) actors_.post(std::move(message));
  }
  stage().pool.resume();
}

void RealClock::come_to_rest() {
  stage().pool.pause();
  std::unique_lock lock(mutex_);
  all_handled_.wait(lock, [&] { return in_mailboxes_ == 0; });
  time_at_rest_ = now();
  at_rest_ = true;
}

void RealClock::check_deadline() {
  // The head decides this for all nodes.
  if (stage().server != nullptr && now() >= stage().training.budget.seconds) {
    end({.status = Status::finished, .reason = "reached max-time"});
  }
}

double RealClock::release_delayed() {
  while (true) {
    std::unique_lock lock(mutex_);
    if (delayed_.empty()) return never;
    if (const double left = delayed_.begin()->first - now(); left > 0) return left;
    auto due = delayed_.extract(delayed_.begin());
    lock.unlock();
    send(std::move(due.mapped()));
  }
}

void RealClock::send(Message message) { post(std::move(message)); }

void RealClock::post(Message message) {
  {
    const std::scoped_lock lock(mutex_);
    if (at_rest_) {
      kept_.push_back(std::move(message));
      return;
    }
    ++in_mailboxes_;
  }
  actors_.post(std::move(message));
}

bool RealClock::admit(Message& message) {
  check_deadline();
  if (stage().control.halting()) {
    const std::scoped_lock lock(mutex_);
    kept_.push_back(std::move(message));
    if (--in_mailboxes_ == 0) all_handled_.notify_all();
    return false;
  }
  if (!goes_to_worker(message)) serving_ = Stopwatch();
  if (std::holds_alternative<Push>(message)) ++server_commits_;
  return true;
}

void RealClock::handled(bool by_worker) {
  if (!by_worker) server_seconds_ += serving_.seconds();
  const std::scoped_lock lock(mutex_);
  if (--in_mailboxes_ == 0) all_handled_.notify_all();
}

void RealClock::evaluate(Snapshot snapshot) {
  const Stopwatch held_up;
  Clock::evaluate(std::move(snapshot));
  // Evaluation is outside a simulated server's time, so it must be outside the measured one's.
  if (!at_rest_) server_seconds_ -= held_up.seconds();
}

void RealClock::train(const std::shared_ptr<WindowJob>& job) {
  if (stage().training.peer) {
    constexpr std::int64_t most_ahead = 4;
    const std::scoped_lock lock(mutex_);
    Allowance& allowance = allowances_[static_cast<std::size_t>(job->worker())];
    if (job->state().step > allowance.entered + most_ahead) {
      allowance.waiting = job;
      return;
    }
  }
  stage().pool.submit(0, [this, job] { return run_job(*job); });
}

void RealClock::acknowledge(const Account& account, std::int64_t steps) {
  allow_steps(account.worker, steps);
}

void RealClock::allow_steps(int worker, std::int64_t entered) {
  std::unique_lock lock(mutex_);
  Allowance& allowance = allowances_.at(static_cast<std::size_t>(worker));
  allowance.entered = std::max(allowance.entered, entered);
  const auto job = std::exchange(allowance.waiting, nullptr);
  lock.unlock();
  if (job) train(job);
}

bool RealClock::run_job(WindowJob& job) {
  Replica& replica = job.state();
  WindowTiming& measured = replica.window_timing;
  if (replica.window_steps.empty()) measured.start = now();
  Stopwatch step;
  job.work([&] {
    measured.computing += std::exchange(step, Stopwatch()).seconds();
    replica.window_steps.back().time = now();
    return !stage().pool.pausing();
  });
  if (!job.done()) return false;
  Trained trained = slow_down(job);
  const WindowTiming& timing = trained.timing;
  if (timing.slowed == 0) {
    send(std::move(trained));
    return true;
  }
  // A slow worker waits without holding a core.
  const double due = timing.start + timing.computing;
  {
    const std::scoped_lock lock(mutex_);
    delayed_.emplace(due, std::move(trained));
  }
  stage().control.nudge();
  return true;
}

Trained RealClock::slow_down(const WindowJob& job) const {
  const WindowTiming& measured = job.state().window_timing;
  Trained trained{.worker = job.worker(), .timing = measured, .life = job.state().life};
  // Where workers queue for threads, stretching only the computing would hardly slow one down. So
  // we stretch a whole turn, sized by the load and not by the queue, which depends on the rule.
  const double turn = measured.computing * load_;
  const double turn_start = measured.start + measured.computing - turn;
  const double slowed = stretched(cluster_, job.worker(), turn_start, turn) - turn;
  if (slowed <= 0) return trained;
  trained.timing.slowed = slowed;
  trained.timing.computing += slowed;
  const auto& steps = job.state().window_steps;
  for (std::size_t done = 1; done <= steps.size(); ++done) {
    const double work = turn * static_cast<double>(done) / static_cast<double>(steps.size());
    trained.step_times.push_back(std::max(
        steps[done - 1].time, turn_start + stretched(cluster_, job.worker(), turn_start, work)));
  }
  return trained;
}

}  // namespace parasol
