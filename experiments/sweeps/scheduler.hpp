#pragma once

#include <deque>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "experiments/sweeps/pruner.hpp"
#include "experiments/sweeps/run_process.hpp"
#include "experiments/sweeps/run_sweep.hpp"

namespace parasol {

/// Keeps this process's cores busy with the jobs that no other process has claimed.
class Scheduler {
 public:
  /// `options` has its threads and memory filled in. `on_tick` is called ten times a second.
  Scheduler(const SweepFolder& folder, const Inputs& inputs, const SweepOptions& options,
            const SweepObserver& observer, std::function<void()> on_tick)
      : folder_(folder),
        inputs_(inputs),
        options_(options),
        observer_(observer),
        on_tick_(std::move(on_tick)) {}

  /// Returns when every job has ended, or a signal has stopped ours. Without `wait_for_others`,
  /// also when the rest are in other hands.
  void run(std::vector<Job>& jobs, bool wait_for_others);
  /// The same, but each goes only as far as the pruner says.
  void run_round(const std::vector<Job*>& trials, Pruner& pruner);

  /// The work that is done of the runs in progress here.
  double work_in_progress() const;
  int started() const { return static_cast<int>(started_.size()); }

 private:
  struct Active {
    Job* job = nullptr;
    // In this order, so that the process has ended before its claim does.
    std::unique_ptr<Claim> claim;
    std::unique_ptr<RunProcess> process;
  };

  void work(bool wait_for_others);
  std::optional<Pause> pause_for(const Job& job) const;
  void start_what_fits();
  bool fits(const Job& job) const;
  int threads_for(const Job& job) const;
  void start(Job& job);
  void collect_ended();
  void settle(Job& job, RunStanding standing);

  const SweepFolder& folder_;
  const Inputs& inputs_;
  const SweepOptions& options_;
  const SweepObserver& observer_;
  std::function<void()> on_tick_;
  Pruner* pruner_ = nullptr;
  std::deque<Job*> queue_;
  std::vector<Job*> elsewhere_;
  std::list<Active> active_;
  std::set<std::string> started_;
};

}  // namespace parasol
