#include "experiments/sweeps/pruner.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "actors/protocol/evaluation_periods.hpp"
#include "experiments/config/declarations.hpp"

namespace parasol {
namespace {

/// Ranks are means, which may tie where sums differ by their rounding.
constexpr double tie_margin = 1 + 1e-9;

Pause pause_at_share(const PlannedRun& run, double share) {
  // An evaluation just at the rung is past it.
  share /= tie_margin;
  return {.time = share * run.settings.real_or("max-time", never), .samples = share * run.samples};
}

/// The seconds between evaluations, if they go by the clock alone; else 0. Another budget than time
/// could end the run at any moment, with an evaluation.
double evaluation_period(const PlannedRun& run) {
  const auto may_end_it = [&](std::string_view budget) {
    return budget != "max-time" && run.settings.has(budget);
  };
  if (std::ranges::any_of(budget_settings, may_end_it) || run.settings.real_or("eval-every", 0) > 0)
    return 0;
  return run.settings.real_or("eval-seconds", 0);
}

/// No evaluation after the one at `time` comes before this.
double next_evaluation(const PlannedRun& run, double time) {
  const double period = evaluation_period(run);
  if (period == 0) return time;
  const double due = (evaluation_periods(time, period) + 1) * period;
  // The server allows for rounding, and the simulator counts nanoseconds.
  return std::max(time, std::min(due, run.settings.real("max-time")) - 1e-8 * (period + 1));
}

/// The first evaluation past this time is the last that can be in time for `limit`, or is late.
double last_chance_before(const PlannedRun& run, double limit) {
  const double period = evaluation_period(run);
  return period == 0 ? limit : (std::floor(limit / period + 1e-7) - 1e-7) * period;
}

/// The evaluations up to the first that is past the pause; 0 if none is.
std::size_t rows_until(const Pause& pause, const TrialCurve& curve) {
  for (std::size_t row = 0; row < curve.times.size(); ++row) {
    if (pause.is_past(curve.times[row], curve.samples[row])) return row + 1;
  }
  return 0;
}

/// A grid's best value is likelier in its middle, and an early good time spares the most.
std::size_t place_from_middle(std::size_t turn, std::size_t count) {
  const std::size_t middle = (count - 1) / 2;
  return turn % 2 == 0 ? middle - turn / 2 : middle + (turn + 1) / 2;
}

}  // namespace

double Pruner::Trial::least_time() const {
  if (curve.time_to_target) return *curve.time_to_target;
  if (whole) return never;
  return curve.times.empty() ? 0 : next_evaluation(job->run, curve.times.back());
}

bool Pruner::Entrant::has(RunState state) const {
  return std::ranges::any_of(
      trials, [&](const Trial* trial) { return trial->job->standing.state == state; });
}

double Pruner::Entrant::least_total() const {
  double total = 0;
  for (const Trial* trial : trials) total += trial->least_time();
  return total;
}

Pruner::Pruner(const TuningPlan& plan, const SweepFolder& folder, std::vector<Job>& trials)
    : tuning_(plan.tuning), folder_(folder), groups_(plan.groups.size()) {
  for (Job& job : trials) trials_[job.run.identity].job = &job;
  for (std::size_t place = 0; place < groups_.size(); ++place) {
    Group& group = groups_[place];
    group.entrants.reserve(plan.groups[place].candidates.size());
    for (const Candidate& candidate : plan.groups[place].candidates) {
      Entrant& entrant =
          group.entrants.emplace_back(Entrant{.candidate = &candidate, .group = &group});
      for (const PlannedRun& run : candidate.trials) {
        entrant.trials.push_back(&trials_.at(run.identity));
        entrant.trials.back()->entrants.push_back(&entrant);
      }
    }
  }
}

/// By the other criteria, any trial may yet win with its last evaluations.
bool Pruner::races() const {
  return tuning_.prune == Pruning::exact && tuning_.criterion == Criterion::time_to_target;
}

void Pruner::reread(const Job& job) {
  Trial& trial = trials_.at(job.run.identity);
  const RunState state = job.standing.state;
  const bool has_curve = state <= RunState::diverged || state == RunState::cut;
  if (!has_curve || trial.whole || (!races() && tuning_.prune != Pruning::halving)) return;
  trial.curve = read_curve(tuning_, folder_.path_of(job.slot));
  trial.whole = state != RunState::cut;
  if (!races()) return;
  for (const Entrant* entrant : trial.entrants) find_best(*entrant->group);
}

void Pruner::find_best(Group& group) {
  const auto has_met = [](const Trial* trial) { return trial->curve.time_to_target.has_value(); };
  group.best_total = never;
  for (const Entrant& entrant : group.entrants) {
    if (!std::ranges::all_of(entrant.trials, has_met) || entrant.has(RunState::diverged) ||
        entrant.has(RunState::failed)) {
      continue;
    }
    group.best_total = std::min(group.best_total, entrant.least_total());
  }
}

/// For now: the best may yet diverge.
bool Pruner::is_beaten(const Entrant& entrant) {
  return entrant.has(RunState::diverged) ||
         entrant.least_total() > entrant.group->best_total * tie_margin;
}

std::vector<const Pruner::Entrant*> Pruner::contenders(Group& group) const {
  const auto may_yet_meet = [](const Trial* trial) {
    return !trial->curve.time_to_target && !trial->whole &&
           trial->job->standing.state != RunState::failed;
  };
  if (races()) find_best(group);
  group.searching = false;
  std::vector<const Entrant*> left;
  for (std::size_t turn = 0, count = group.entrants.size(); turn < count; ++turn) {
    const Entrant& entrant = group.entrants[races() ? place_from_middle(turn, count) : turn];
    if (races() && is_beaten(entrant)) continue;
    left.push_back(&entrant);
    if (races() && std::ranges::any_of(entrant.trials, may_yet_meet)) group.searching = true;
  }
  return left;
}

/// Successive halving. It reads no curve beyond a rung that its trial was sent to, since how far a
/// trial ran on before it paused is chance.
std::vector<const Pruner::Entrant*> Pruner::survivors(Group& group) const {
  std::vector<const Entrant*> pool;
  pool.reserve(group.entrants.size());
  for (const Entrant& entrant : group.entrants) pool.push_back(&entrant);
  const int halvings = static_cast<int>(std::bit_width(pool.size() - 1)) - 1;
  // If all who are left diverge, it begins again without them.
  while (!pool.empty()) {
    std::vector<const Entrant*> left = pool;
    for (int to_come = halvings; to_come >= 0; --to_come) {
      group.rung = to_come > 0 ? std::ldexp(1, -to_come) : never;
      std::vector<std::pair<Rank, const Entrant*>> ranked;
      for (const Entrant* entrant : left) {
        Rank rank;
        bool diverged = false;
        for (const Trial* trial : entrant->trials) {
          const std::size_t rows =
              rows_until(pause_at_share(trial->job->run, group.rung), trial->curve);
          if (rows == 0 && !trial->whole) return left;
          diverged = rows == 0 && trial->job->standing.state == RunState::diverged;
          if (diverged) break;
          rank.add(tuning_, trial->curve, rows == 0 ? trial->curve.times.size() : rows);
        }
        if (diverged) {
          std::erase(pool, entrant);
        } else {
          ranked.emplace_back(rank, entrant);
        }
      }
      std::ranges::sort(ranked);
      if (to_come > 0) ranked.resize(std::min(ranked.size(), (left.size() + 1) / 2));
      left.clear();
      for (const auto& [rank, entrant] : ranked) left.push_back(entrant);
    }
    if (!left.empty()) return left;
  }
  return {};
}

std::vector<Job*> Pruner::next_round() {
  for (auto& [identity, trial] : trials_) {
    Job& job = *trial.job;
    if (!job.standing.ended() || job.standing.state == RunState::pruned)
      job.standing = folder_.inspect(job.slot);
    reread(job);
  }
  pruned_.clear();
  // The groups take turns, so that few trials start before their group has a time to beat.
  std::multimap<std::size_t, const Entrant*> by_turn;
  for (Group& group : groups_) {
    for (const Entrant& entrant : group.entrants) pruned_.insert(entrant.candidate);
    const auto left = tuning_.prune == Pruning::halving ? survivors(group) : contenders(group);
    for (std::size_t turn = 0; turn < left.size(); ++turn) {
      pruned_.erase(left[turn]->candidate);
      by_turn.emplace(races() ? turn : 0, left[turn]);
    }
  }
  const auto is_pruned = [&](const Entrant* entrant) {
    return pruned_.contains(entrant->candidate);
  };
  for (auto& [identity, trial] : trials_) {
    if (trial.job->standing.state > RunState::running &&
        std::ranges::all_of(trial.entrants, is_pruned))
      trial.job->standing = {.state = RunState::pruned};
  }
  std::vector<Job*> round;
  std::set<const Job*> listed;
  for (const auto& [turn, entrant] : by_turn) {
    for (const Trial* trial : entrant->trials) {
      Job* job = trial->job;
      if (!job->standing.ended() && pause_for(*job) && listed.insert(job).second)
        round.push_back(job);
    }
  }
  return round;
}

std::optional<Pause> Pruner::pause_for(const Trial& trial, const Entrant& entrant) const {
  const Group& group = *entrant.group;
  if (pruned_.contains(entrant.candidate) || (races() && is_beaten(entrant))) return std::nullopt;
  if (tuning_.prune == Pruning::halving) {
    Pause pause = pause_at_share(trial.job->run, group.rung);
    return rows_until(pause, trial.curve) == 0 ? std::optional(std::move(pause)) : std::nullopt;
  }
  if (!group.searching) return Pause();
  if (trial.curve.time_to_target) return std::nullopt;
  Pause pause{.metric = tuning_.metric,
              .is_good_enough = [this](double value) { return meets_target(tuning_, value); }};
  // Twice the margin, so that a trial past this time is surely beaten.
  if (std::isfinite(group.best_total)) {
    pause.time = last_chance_before(trial.job->run, group.best_total * tie_margin * tie_margin -
                                                        entrant.least_total() + trial.least_time());
  }
  return pause;
}

std::optional<Pause> Pruner::pause_for(const Job& job) const {
  const Trial& trial = trials_.at(job.run.identity);
  for (const Entrant* entrant : trial.entrants) {
    if (auto pause = pause_for(trial, *entrant)) return pause;
  }
  return std::nullopt;
}

}  // namespace parasol
