#include "experiments/sweeps/scheduler.hpp"

#include <poll.h>

#include <algorithm>
#include <cmath>

#include "actors/runtime/stopwatch.hpp"

namespace parasol {
namespace {

constexpr int poll_milliseconds = 50;
constexpr double tick_seconds = 0.1;
constexpr double look_elsewhere_seconds = 0.5;

/// Its timing is its result, so nothing may run beside it.
bool needs_machine(const Job& job) { return job.run.settings.text("clock") == "real"; }

bool is_due(Stopwatch& since, double seconds) {
  if (since.seconds() < seconds) return false;
  since = Stopwatch();
  return true;
}

}  // namespace

void Scheduler::run(std::vector<Job>& jobs, bool wait_for_others) {
  queue_.clear();
  for (Job& job : jobs) {
    if (!job.standing.ended()) queue_.push_back(&job);
  }
  pruner_ = nullptr;
  work(wait_for_others);
}

void Scheduler::run_round(const std::vector<Job*>& trials, Pruner& pruner) {
  queue_.assign(trials.begin(), trials.end());
  pruner_ = &pruner;
  work(/*wait_for_others=*/true);
}

std::optional<Pause> Scheduler::pause_for(const Job& job) const {
  return pruner_ == nullptr ? Pause() : pruner_->pause_for(job);
}

void Scheduler::work(bool wait_for_others) {
  elsewhere_.clear();
  Stopwatch since_tick;
  Stopwatch since_renewal;
  Stopwatch since_look;
  while (true) {
    const int signal = observer_.pending_signal();
    if (signal == 0) start_what_fits();
    const bool more_to_come = !queue_.empty() || (wait_for_others && !elsewhere_.empty());
    if (active_.empty() && (signal != 0 || !more_to_come)) return;
    if (signal != 0) {
      for (Active& active : active_) active.process->stop(signal);
    }
    collect_ended();
    if (is_due(since_renewal, options_.lease_seconds / 10)) {
      for (const Active& active : active_) active.claim->renew();
    }
    if (is_due(since_look, look_elsewhere_seconds)) {
      std::erase_if(elsewhere_, [&](Job* job) {
        settle(*job, folder_.inspect(job->slot));
        if (job->standing.state > RunState::running) queue_.push_front(job);
        return job->standing.state != RunState::running;
      });
    }
    if (is_due(since_tick, tick_seconds)) on_tick_();
  }
}

double Scheduler::work_in_progress() const {
  double work = 0;
  for (const Active& active : active_) {
    const double whole = active.job->run.cost.work;
    if (std::isfinite(whole)) work += whole * active.process->share_done();
  }
  return work;
}

void Scheduler::start_what_fits() {
  // Skipping past thousands that others have done must not keep our own claims from being renewed.
  const Stopwatch spent;
  while (!queue_.empty() && fits(*queue_.front()) && spent.seconds() < tick_seconds) {
    Job& job = *queue_.front();
    queue_.pop_front();
    start(job);
  }
}

bool Scheduler::fits(const Job& job) const {
  if (active_.empty()) return true;
  double memory = job.run.cost.memory_bytes;
  for (const Active& active : active_) memory += active.job->run.cost.memory_bytes;
  return std::ssize(active_) < options_.threads && memory <= options_.memory_bytes &&
         !needs_machine(job) && !needs_machine(*active_.front().job);
}

int Scheduler::threads_for(const Job& job) const {
  if (needs_machine(job)) return options_.threads;
  // One thread each is the most efficient. The last few get more, to take over the cores that the
  // others leave, and so do runs of which only a few fit into memory.
  const double at_once = std::min(static_cast<double>(queue_.size() + 1),
                                  std::floor(options_.memory_bytes / job.run.cost.memory_bytes));
  return static_cast<int>(std::ceil(options_.threads / std::max(at_once, 1.0)));
}

void Scheduler::start(Job& job) {
  auto claim = folder_.claim(job.slot, options_.lease_seconds);
  if (!claim) {
    settle(job, folder_.inspect(job.slot));
    if (!job.standing.ended()) elsewhere_.push_back(&job);
    return;
  }
  // Another process may have done it since we last looked.
  settle(job, folder_.inspect_files(job.slot));
  if (job.standing.ended()) return;
  const auto pause = pause_for(job);
  if (!pause) {
    // Until the next round.
    job.standing = {.state = RunState::pruned};
    return;
  }
  auto process = std::make_unique<RunProcess>(job.run, folder_.path_of(job.slot), inputs_,
                                              threads_for(job), observer_.pending_signal, *pause);
  active_.push_back({.job = &job, .claim = std::move(claim), .process = std::move(process)});
  job.standing = {.state = RunState::running};
  started_.insert(job.slot.identity);
}

void Scheduler::collect_ended() {
  std::vector<pollfd> ends;
  for (const Active& active : active_) {
    ends.push_back({.fd = active.process->end_descriptor(), .events = POLLIN, .revents = 0});
  }
  if (poll(ends.data(), ends.size(), poll_milliseconds) <= 0) return;
  auto active = active_.begin();
  for (const pollfd& end : ends) {
    if (end.revents == 0) {
      ++active;
      continue;
    }
    Job& job = *active->job;
    const RunStanding standing = active->process->finish();
    settle(job, standing);
    if (standing.state == RunState::failed && standing.lasting) {
      folder_.record_failure(job.slot, standing.cause);
    }
    if (standing.state == RunState::cut && pause_for(job)) {
      queue_.push_back(&job);
    } else if (standing.state == RunState::cut) {
      job.standing = {.state = RunState::pruned};
    }
    active = active_.erase(active);
  }
}

void Scheduler::settle(Job& job, RunStanding standing) {
  job.standing = std::move(standing);
  if (job.standing.state == RunState::failed) observer_.on_failure(job.slot, job.standing.cause);
  if (pruner_ == nullptr) return;
  pruner_->reread(job);
  for (const Active& active : active_) {
    active.process->pause_after(pause_for(*active.job).value_or(Pause{.time = -never}).time);
  }
}

}  // namespace parasol
