#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "experiments/sweeps/job.hpp"
#include "experiments/sweeps/ranking.hpp"
#include "experiments/sweeps/tuning.hpp"

namespace parasol {

/// Says how far each trial of a tuning must go, round after round. That follows from the trials'
/// files alone, so processes that share a folder agree, and a repeat goes on where it was.
class Pruner {
 public:
  /// `trials` has a job for each trial of the plan. It keeps references to all three.
  Pruner(const TuningPlan& plan, const SweepFolder& folder, std::vector<Job>& trials);

  /// Looks at the folder again, and marks the pruned trials. Returns the next round's, in the order
  /// in which to start them: none once tuning is over.
  std::vector<Job*> next_round();
  /// Call it when a job's standing has changed.
  void reread(const Job& job);
  /// Empty if this round needs no more of that trial.
  std::optional<Pause> pause_for(const Job& job) const;

  const std::set<const Candidate*>& pruned() const { return pruned_; }

 private:
  struct Group;
  struct Entrant;
  struct Trial {
    Job* job = nullptr;
    TrialCurve curve{};
    /// Whether the curve is final.
    bool whole = false;
    /// Two spellings of a value share their trials.
    std::vector<const Entrant*> entrants{};

    /// The time to the target, or what it is known to be at least.
    double least_time() const;
  };
  struct Entrant {
    const Candidate* candidate = nullptr;
    Group* group = nullptr;
    std::vector<Trial*> trials{};

    bool has(RunState state) const;
    /// The sum of the trials' least_time().
    double least_total() const;
  };
  struct Group {
    std::vector<Entrant> entrants;
    /// The least sum of times among those that have met the target in every trial.
    double best_total = never;
    /// Whether this round's trials go only until they meet the target.
    bool searching = false;
    /// Under halving: the share of the budget that this round's trials must pass.
    double rung = never;
  };

  bool races() const;
  static void find_best(Group& group);
  static bool is_beaten(const Entrant& entrant);
  std::vector<const Entrant*> contenders(Group& group) const;
  std::vector<const Entrant*> survivors(Group& group) const;
  std::optional<Pause> pause_for(const Trial& trial, const Entrant& entrant) const;

  const Tuning& tuning_;
  const SweepFolder& folder_;
  std::map<std::string, Trial> trials_;
  std::vector<Group> groups_;
  std::set<const Candidate*> pruned_;
};

}  // namespace parasol
