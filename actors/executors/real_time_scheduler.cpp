#include "actors/executors/real_time_scheduler.hpp"

#include <algorithm>
#include <utility>

#include "actors/cluster/durations.hpp"

namespace parasol {

RealTimeScheduler::RealTimeScheduler(const ExecutorContext& run, ActorSystem& system,
                                     Router& router, Server* server)
    : run_(run),
      router_(router),
      server_(server),
      allowances_(run.workers.size()),
      mailboxes_(system, run.workers, server, {*this, *this, run.control}) {
  run.pool.pause();
}

double RealTimeScheduler::now() const {
  const double time = quiescent_ ? stopped_time_ : running_time_.seconds();
  return std::min(time, run_.training.budget.seconds);
}

void RealTimeScheduler::restore(ExecutorState state) {
  stopped_time_ = to_seconds(state.now);
  run_.pool.discard();
  std::vector<bool> window_over(run_.workers.size());
  for (Event& event : state.events) {
    const auto* trained = std::get_if<Trained>(&event.message);
    if (trained != nullptr && run_.worker(trained->worker).is_current(*trained)) {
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
  for (const auto& worker : run_.workers) {
    const auto id = static_cast<std::size_t>(worker->id());
    allowances_[id] = {.logged = worker->job()->state().step, .waiting = nullptr};
    if (router_.hosts(worker->id()) && worker->is_training() && !window_over[id]) {
      training.emplace(worker->state().idle_since, worker.get());
    }
  }
  for (const auto& [since, worker] : training) train(worker->job());
}

ExecutorState RealTimeScheduler::save() const {
  // Rounded up, so that logged times never run backwards across a resume.
  ExecutorState state{.now = to_nanoseconds(now()) + 1};
  const std::scoped_lock lock(mutex_);
  for (const Message& message : kept_) state.events.push_back({.due = 0, .message = message});
  for (const auto& [due, message] : delayed_) {
    state.events.push_back({.due = to_nanoseconds(due), .message = message});
  }
  return state;
}

ExecutorState RealTimeScheduler::take_state() {
  ExecutorState state = save();
  const std::scoped_lock lock(mutex_);
  kept_.clear();
  delayed_.clear();
  return state;
}

Attributes RealTimeScheduler::measurements() const {
  if (server_commits_ == 0) return {};
  return {{"server_seconds_per_commit", server_seconds_ / static_cast<double>(server_commits_)}};
}

void RealTimeScheduler::wait_for_halt(const std::function<void()>& poll) {
  while (!run_.control.halting()) {
    const double until_deadline = run_.training.budget.seconds - now();
    run_.control.wait(std::min({release_delayed(), server_ != nullptr ? until_deadline : 1, 0.1}));
    poll();
    check_deadline();
  }
}

void RealTimeScheduler::resume() {
  double demand = 0;
  for (int worker = 0; worker < run_.training.workers(); ++worker) {
    if (!router_.hosts(worker)) continue;
    demand +=
        run_.cluster.speeds.empty() ? 1 : run_.cluster.speeds[static_cast<std::size_t>(worker)];
  }
  load_ = std::max(1.0, demand / run_.pool.threads());
  running_time_ = Stopwatch(stopped_time_);
  {
    // All in one go, or a woken actor's next message could overtake a kept one.
    const std::scoped_lock lock(mutex_);
    quiescent_ = false;
    in_mailboxes_ += static_cast<int>(kept_.size());
    for (Message& message : std::exchange(kept_, {})) mailboxes_.post(std::move(message));
  }
  run_.pool.resume();
}

void RealTimeScheduler::quiesce() {
  run_.pool.pause();
  std::unique_lock lock(mutex_);
  all_handled_.wait(lock, [&] { return in_mailboxes_ == 0; });
  stopped_time_ = now();
  quiescent_ = true;
}

void RealTimeScheduler::check_deadline() {
  // The head node decides this for all nodes.
  if (server_ != nullptr && now() >= run_.training.budget.seconds) {
    end({.status = Status::finished, .reason = "reached max-time"});
  }
}

double RealTimeScheduler::release_delayed() {
  while (true) {
    std::unique_lock lock(mutex_);
    if (delayed_.empty()) return never;
    if (const double left = delayed_.begin()->first - now(); left > 0) return left;
    auto due = delayed_.extract(delayed_.begin());
    lock.unlock();
    send(std::move(due.mapped()));
  }
}

void RealTimeScheduler::send(Message message) {
  auto* timer = std::get_if<Due>(&message);
  if (timer == nullptr || timer->seconds == 0) return router_.send(std::move(message));
  const double due = now() + std::exchange(timer->seconds, 0);
  send_at(due, std::move(message));
}

void RealTimeScheduler::send_at(double due, Message message) {
  {
    const std::scoped_lock lock(mutex_);
    delayed_.emplace(due, std::move(message));
  }
  run_.control.nudge();
}

void RealTimeScheduler::post(Message message) {
  {
    const std::scoped_lock lock(mutex_);
    if (quiescent_) {
      kept_.push_back(std::move(message));
      return;
    }
    ++in_mailboxes_;
  }
  mailboxes_.post(std::move(message));
}

bool RealTimeScheduler::admit(Message& message) {
  check_deadline();
  if (run_.control.halting()) {
    const std::scoped_lock lock(mutex_);
    kept_.push_back(std::move(message));
    if (--in_mailboxes_ == 0) all_handled_.notify_all();
    return false;
  }
  // Evaluation is outside a simulated server's time, so it must be outside the measured one's.
  if (!goes_to_worker(message)) serving_ = Stopwatch(server_->evaluation_seconds());
  if (std::holds_alternative<Push>(message)) ++server_commits_;
  return true;
}

void RealTimeScheduler::handled(bool by_worker) {
  if (!by_worker) server_seconds_ += serving_.seconds() - server_->evaluation_seconds();
  const std::scoped_lock lock(mutex_);
  if (--in_mailboxes_ == 0) all_handled_.notify_all();
}

void RealTimeScheduler::train(const std::shared_ptr<WindowJob>& job) {
  if (const auto most_ahead = run_.worker(job->worker()).most_steps_ahead()) {
    const std::scoped_lock lock(mutex_);
    Allowance& allowance = allowances_[static_cast<std::size_t>(job->worker())];
    if (job->state().step > allowance.logged + *most_ahead) {
      allowance.waiting = job;
      return;
    }
  }
  run_.pool.submit(0, [this, job] { return run_job(*job); });
}

void RealTimeScheduler::allow_steps(int worker, std::int64_t logged) {
  std::unique_lock lock(mutex_);
  Allowance& allowance = allowances_.at(static_cast<std::size_t>(worker));
  allowance.logged = std::max(allowance.logged, logged);
  const auto job = std::exchange(allowance.waiting, nullptr);
  lock.unlock();
  if (job) train(job);
}

bool RealTimeScheduler::run_job(WindowJob& job) {
  Replica& replica = job.state();
  WindowTiming& measured = replica.window_timing;
  if (replica.steps_of_job().empty()) measured.start = now();
  Stopwatch step;
  job.work([&] {
    measured.computing += std::exchange(step, Stopwatch()).seconds();
    replica.window_steps.back().time = now();
    return !run_.pool.pausing();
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
  send_at(due, std::move(trained));
  return true;
}

Trained RealTimeScheduler::slow_down(const WindowJob& job) const {
  const WindowTiming& measured = job.state().window_timing;
  Trained trained{.worker = job.worker(), .timing = measured, .generation = job.state().generation};
  // Where workers queue for threads, stretching only the computing would hardly slow one down. So
  // we stretch a whole turn, sized by the load and not by the queue, which depends on the rule.
  const double turn = measured.computing * load_;
  const double turn_start = measured.start + measured.computing - turn;
  const double slowed = stretched(run_.cluster, job.worker(), turn_start, turn) - turn;
  if (slowed <= 0) return trained;
  trained.timing.slowed = slowed;
  trained.timing.computing += slowed;
  const auto steps = job.state().steps_of_job();
  for (std::size_t done = 1; done <= steps.size(); ++done) {
    const double work = turn * static_cast<double>(done) / static_cast<double>(steps.size());
    trained.step_times.push_back(
        std::max(steps[done - 1].time,
                 turn_start + stretched(run_.cluster, job.worker(), turn_start, work)));
  }
  return trained;
}

}  // namespace parasol
