#include "experiments/sweeps/selection.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "experiments/sweeps/ranking.hpp"

namespace parasol {
namespace {

void warn_of_edges(const TuningGroup& group, Selection& selection) {
  for (const auto& [name, text] : selection.winner->values) {
    const auto best = parse_real(text);
    if (!best) continue;
    double least = *best;
    double most = *best;
    for (const Candidate& candidate : group.candidates) {
      const auto other = parse_real(value_in(candidate.values, name)).value_or(*best);
      least = std::min(least, other);
      most = std::max(most, other);
    }
    // Beyond the setting's own limit there is nothing to try.
    const Setting& setting = any_declaration(name);
    const bool at_bottom = *best == least && least > setting.low;
    const bool at_top = *best == most && most < setting.high;
    if (least == most || (!at_bottom && !at_top)) continue;
    selection.warnings.push_back(
        fmt::format("{}: the best {}, {}, is at the edge of those tried: try {} values",
                    group.label, name, text, at_bottom ? "lower" : "higher"));
  }
}

/// Whether it met the target, and ended nearer to its start than to that.
bool fell_back(const Tuning& tuning, const TrialCurve& curve) {
  if (tuning.criterion != Criterion::time_to_target || !curve.time_to_target) return false;
  const double first = curve.values.front();
  const double last = curve.values.back();
  return !meets_target(tuning, last) && std::abs(last - first) < std::abs(last - *tuning.target);
}

}  // namespace

Selection select_winner(const Tuning& tuning, const TuningGroup& group, SweepFolder& folder,
                        const std::set<const Candidate*>& pruned) {
  Selection selection;
  Rank best;
  bool best_fell_back = false;
  for (const Candidate& candidate : group.candidates) {
    if (pruned.contains(&candidate)) continue;
    Rank mean;
    bool diverged = false;
    bool any_fell_back = false;
    for (const PlannedRun& trial : candidate.trials) {
      const RunSlot slot = folder.slot_of(trial.identity, trial.label, /*trial=*/true);
      const RunState state = folder.inspect(slot).state;
      if (state != RunState::finished && state != RunState::diverged) return {};
      diverged = diverged || state == RunState::diverged;
      if (diverged) continue;
      const TrialCurve curve = read_curve(tuning, folder.path_of(slot));
      mean.add(tuning, curve, curve.values.size());
      any_fell_back = any_fell_back || fell_back(tuning, curve);
    }
    if (diverged || (selection.winner != nullptr && mean >= best)) continue;
    selection.winner = &candidate;
    best = mean;
    best_fell_back = any_fell_back;
  }

  if (selection.winner == nullptr) {
    selection.all_diverged = true;
    selection.warnings.push_back(
        fmt::format("{}: every candidate diverged, so none is run: widen the range", group.label));
    return selection;
  }
  const bool turned =
      tuning.criterion == Criterion::final_value && tuning.higher_is_better.value_or(false);
  selection.score = turned ? -best.criterion : best.criterion;
  if (best.misses > 0) {
    selection.score = never;
    selection.warnings.push_back(
        fmt::format("{}: no candidate reached the target in every trial, so the fewest misses and "
                    "then the final value decided",
                    group.label));
  }
  if (best_fell_back) {
    selection.warnings.push_back(
        fmt::format("{}: the best candidate met the target first, and then lost most of what it "
                    "had gained: see its curve, or tune by the final value",
                    group.label));
  }
  warn_of_edges(group, selection);
  return selection;
}

}  // namespace parasol
