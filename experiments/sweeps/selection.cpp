#include "experiments/sweeps/selection.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "data/runfile/run_reader.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// Means over a candidate's trials, turned so that less is better, and compared in this order.
struct Rank {
  double misses = 0;
  double criterion = 0;
  double final_value = 0;

  auto operator<=>(const Rank&) const = default;
};

double sign_of(const Tuning& tuning) { return tuning.higher_is_better.value_or(false) ? -1 : 1; }

/// The metric, or the error that a PSNR or a score up to 1 stands for. The logarithm of a 0 would
/// outweigh the rest of the curve, so none is below what can be measured: half a label, or the
/// rounding of the first value.
std::vector<double> errors_of(const Tuning& tuning, const RunReader& run,
                              std::vector<double> values) {
  constexpr double usual_labels = 5000;
  const bool higher = sign_of(tuning) < 0;
  const bool is_share = higher && !tuning.metric.ends_with("psnr");
  if (higher) {
    for (double& value : values) value = is_share ? 1 - value : std::pow(10, -value / 10);
  }
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  const double scale = !is_share && values.front() > 0 ? values.front() : 1;
  if (std::ranges::min(values) < -std::sqrt(epsilon) * scale) {
    throw InputError("{} has no logarithm of an error in {}: choose another criterion than area",
                     tuning.metric, run.path().string());
  }
  const double labels = run.has_attribute("val_labels") ? run.number("val_labels") : usual_labels;
  // A problem's gap is a square of float64 differences, and so resolves far more.
  const double rounding = run.has("evals/gap") ? epsilon * epsilon : epsilon;
  for (double& value : values) value = std::max(value, is_share ? 0.5 / labels : rounding * scale);
  return values;
}

/// The mean over time of their log10, by trapezoids.
double log_area(const std::vector<double>& times, const std::vector<double>& errors) {
  const auto height = [&](std::size_t row) { return std::log10(errors[row]); };
  if (times.back() == times.front()) return height(times.size() - 1);
  double area = 0;
  for (std::size_t row = 1; row < times.size(); ++row) {
    area += (times[row] - times[row - 1]) * (height(row) + height(row - 1)) / 2;
  }
  return area / (times.back() - times.front());
}

Rank rank_trial(const Tuning& tuning, const std::filesystem::path& file) {
  const RunReader run(file);
  const auto evals = run.columns("evals", {"time", tuning.metric});
  const auto& times = evals[0];
  const auto& values = evals[1];
  const double sign = sign_of(tuning);
  Rank rank{.criterion = sign * values.back(), .final_value = sign * values.back()};
  if (tuning.criterion == Criterion::area) {
    rank.criterion = log_area(times, errors_of(tuning, run, values));
  } else if (tuning.criterion == Criterion::time_to_target) {
    const auto met = std::ranges::find_if(
        values, [&](double value) { return sign * value <= sign * *tuning.target; });
    rank.misses = met == values.end() ? 1 : 0;
    rank.criterion =
        met == values.end() ? 0 : times[static_cast<std::size_t>(met - values.begin())];
  }
  if (std::isnan(rank.criterion)) rank.criterion = never;
  return rank;
}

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

Selection select_winner(const Tuning& tuning, const TuningGroup& group, SweepFolder& folder) {
  Selection selection;
  Rank best;
  for (const Candidate& candidate : group.candidates) {
    const auto trials = static_cast<double>(candidate.trials.size());
    Rank mean;
    bool diverged = false;
    for (const PlannedRun& trial : candidate.trials) {
      const RunSlot slot = folder.slot_of(trial.identity, trial.label, /*trial=*/true);
      const RunState state = folder.inspect(slot).state;
      if (state != RunState::finished && state != RunState::diverged) return {};
      diverged = diverged || state == RunState::diverged;
      if (diverged) continue;
      const Rank rank = rank_trial(tuning, folder.path_of(slot));
      mean.misses += rank.misses;
      mean.criterion += rank.criterion / trials;
      mean.final_value += rank.final_value / trials;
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
  const bool turned = tuning.criterion == Criterion::final_value && sign_of(tuning) < 0;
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
