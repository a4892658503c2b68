#include "experiments/sweeps/selection.hpp"

#include <algorithm>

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

}  // namespace

Selection select_winner(const Tuning& tuning, const TuningGroup& group, SweepFolder& folder,
                        const std::set<const Candidate*>& pruned) {
  Selection selection;
  Rank best;
  for (const Candidate& candidate : group.candidates) {
    if (pruned.contains(&candidate)) continue;
    Rank mean;
    bool diverged = false;
    for (const PlannedRun& trial : candidate.trials) {
      const RunSlot slot = folder.slot_of(trial.identity, trial.label, /*trial=*/true);
      const RunState state = folder.inspect(slot).state;
      if (state != RunState::finished && state != RunState::diverged) return {};
      diverged = diverged || state == RunState::diverged;
      if (diverged) continue;
      const TrialCurve curve = read_curve(tuning, folder.path_of(slot));
      mean.add(tuning, curve, curve.values.size());
    }
    if (diverged || (selection.winner != nullptr && mean >= best)) continue;
    selection.winner = &candidate;
    best = mean;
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
  warn_of_edges(group, selection);
  return selection;
}

}  // namespace parasol
