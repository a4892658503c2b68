#include "experiments/sweeps/tuning.hpp"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "experiments/runs/run_facts.hpp"
#include "experiments/sweeps/equal_work.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr const char* usual_validation = "0.1";

bool is_budget(const std::string& name) { return std::ranges::count(budget_settings, name) > 0; }

void check_axes(const Tuning& tuning, const Points& points) {
  if (tuning.axes.empty()) throw InputError("[tune] names no axis: add axes = [\"lr\"]");
  if (tuning.seeds.empty()) throw InputError("[tune] has no seeds: list some, or remove the key");
  for (const std::string& name : tuning.axes) {
    if (is_budget(name) || name == "seed" || name == "rule.name" || name == "problem" ||
        name == "data.name" || name == "data.validation" || name == "data.test" ||
        name == "data.eval-subset") {
      throw InputError("{} cannot be tuned, since candidates must be compared on equal terms",
                       name);
    }
    if (std::ranges::count(points.varied, name) == 0) {
      throw InputError("{} is to be tuned, but has one value: list more under [grid]", name);
    }
  }
  for (const RawConfig& point : points.all) {
    const std::string seed = value_in(point, "seed");
    if (std::ranges::count(tuning.seeds, parse_integer(seed)) > 0) {
      throw InputError("seed {} would both choose and measure: give [tune] other seeds", seed);
    }
  }
}

/// The metric that `target` goes by, on the validation set.
std::string usual_metric(const Experiment& sample) {
  const ObjectiveInfo& info = sample.training.objective->info();
  const std::string& name = info.metrics[info.target_metric].name;
  return !sample.training.has_examples() ? name : "val_" + name.substr(name.find('_') + 1);
}

bool validates(const Experiment& sample) {
  return std::ranges::count(sample.training.objective->info().metrics, "val_loss", &Metric::name) >
         0;
}

/// Holds a share out of data that bring no validation set of their own.
Points with_validation(Points points, Planner& planner) {
  std::map<std::string, bool> brings_one;
  for (RawConfig& point : points.all) {
    if (point.contains("problem") || point.contains("data.validation")) continue;
    const auto [place, is_new] =
        brings_one.try_emplace(value_in(point, "data.name") + value_in(point, "task"));
    if (is_new) place->second = validates(planner.build(point));
    if (!place->second) point["data.validation"] = usual_validation;
  }
  return points;
}

void fill_in_metric(Tuning& tuning, const Experiment& sample) {
  const bool analytic = !sample.training.has_examples();
  if (tuning.metric.empty()) {
    const bool by_loss = !analytic && tuning.criterion == Criterion::area;
    tuning.metric = by_loss ? "val_loss" : usual_metric(sample);
  }
  std::vector<std::string> allowed;
  for (const Metric& metric : sample.training.objective->info().metrics) {
    if (analytic || metric.name.starts_with("val_")) allowed.push_back(metric.name);
  }
  if (std::ranges::count(allowed, tuning.metric) == 0) {
    throw InputError("tuning cannot go by {}, and never looks at the test set: choose from {}",
                     tuning.metric, fmt::join(allowed, ", "));
  }
  if (tuning.criterion != Criterion::final_value && !sample.training.evaluates_curve()) {
    throw InputError("this criterion needs a curve: give eval-every a value above 0");
  }
  if (tuning.prune == Pruning::halving && !sample.training.evaluates_curve()) {
    throw InputError("halving needs a curve: give eval-every a value above 0");
  }
}

/// Whether higher is better, as the run files will say it.
std::optional<bool> declared_direction(const std::string& metric, const Experiment& sample) {
  const Attributes facts = run_facts(sample);
  const auto lists = [&](const char* attribute) {
    return std::ranges::count(split(std::get<std::string>(facts.at(attribute)), '\n'), metric) > 0;
  };
  if (lists("higher_is_better")) return true;
  if (lists("lower_is_better")) return false;
  if (metric == usual_metric(sample)) return sample.training.objective->info().higher_is_better;
  return std::nullopt;
}

void fill_in_direction(Tuning& tuning, const Experiment& sample) {
  const std::string& metric = tuning.metric;
  const auto declared = declared_direction(metric, sample);
  if (declared && tuning.higher_is_better.value_or(*declared) != *declared) {
    throw InputError("a {} {} is better: remove higher-is-better from [tune]",
                     *declared ? "higher" : "lower", metric);
  }
  if (declared) tuning.higher_is_better = declared;
  if (!tuning.higher_is_better) {
    throw InputError("{} has no declared direction: add higher-is-better = true or false to [tune]",
                     metric);
  }
}

/// Candidates that differ in their loss would each be judged by their own.
void check_one_yardstick(const Tuning& tuning) {
  for (const std::string& name : tuning.axes) {
    if (!name.starts_with("loss") || !tuning.metric.ends_with("loss")) continue;
    throw InputError("{} changes what {} measures: give [tune] another metric", name,
                     tuning.metric);
  }
}

void fill_in_target(Tuning& tuning, const Points& points, bool fits_metric) {
  if (tuning.criterion != Criterion::time_to_target) {
    if (tuning.target)
      throw InputError("[tune] target needs criterion = \"time-to-target\": add it");
    return;
  }
  if (!tuning.target && fits_metric && std::ranges::count(points.varied, "target") == 0) {
    tuning.target = parse_real(value_in(points.all.front(), "target"));
  }
  if (!tuning.target) throw InputError("time-to-target needs its target: add it to [tune]");
  if (tuning.metric.ends_with("accuracy") && *tuning.target > 1) {
    throw InputError("[tune] target cannot be {}: give an accuracy from 0 to 1", *tuning.target);
  }
}

/// A trial must not stop at a model's `target`, which is the test set's verdict. A problem has no
/// test set, so its trials may stop where its results will.
RawConfig trial_of(RawConfig point, std::int64_t seed, const std::string& tuned_for) {
  point["seed"] = to_text(seed);
  const auto target = point.extract("target");
  const auto has = [&](const char* name) { return point.contains(name); };
  if (target && std::ranges::none_of(budget_settings, has)) {
    throw InputError("trials cannot rely on target to end: add a budget such as max-time");
  }
  if (target && has("problem") && target.mapped() == tuned_for) point["target"] = tuned_for;
  if (!has("problem")) point.erase("target-set");
  if (!has("problem") && has("eval-target")) point["target-set"] = "validation";
  return point;
}

/// Has the default evaluations resolve the time to the target that tuning goes by.
void search_for(const std::string& target, RawConfig& point) {
  if (target.empty() || point.contains("eval-every") || point.contains("eval-seconds")) return;
  point.try_emplace("eval-target", target);
}

RawConfig tuning_budget_of(const Candidate& candidate) {
  const RawConfig& point = candidate.reruns.front();
  RawConfig budget = point;
  std::erase_if(budget, [](const auto& entry) { return !is_budget(entry.first); });
  // Every worker gets that many steps, so more workers would be more work.
  if (point.contains("steps") || (budget.empty() && point.contains("problem"))) {
    budget["workers"] = value_in(point, "workers");
  }
  return budget;
}

void check_equal_terms(const std::vector<TuningGroup>& groups) {
  std::map<std::string, std::set<RawConfig>> budgets_by_rule;
  for (const TuningGroup& group : groups) {
    if (group.candidates.size() != groups.front().candidates.size()) {
      throw InputError(
          "'{}' has {} candidates and '{}' has {}: give each as many, with [for.RULE.grid] or a "
          "range under [random]",
          groups.front().label, groups.front().candidates.size(), group.label,
          group.candidates.size());
    }
    if (group.candidates.size() == 1) {
      throw InputError(
          "'{}' has one candidate: also tune the settings that are paired or drawn with its axes",
          group.label);
    }
    const Candidate& first = group.candidates.front();
    for (const Candidate& candidate : group.candidates) {
      if (tuning_budget_of(candidate) == tuning_budget_of(first)) continue;
      throw InputError(
          "steps gives more workers more work: tune them under max-time or max-samples");
    }
    budgets_by_rule[value_in(first.reruns.front(), "rule.name")].insert(tuning_budget_of(first));
  }
  const auto& [first, budgets] = *budgets_by_rule.begin();
  for (const auto& [rule, own] : budgets_by_rule) {
    if (own == budgets) continue;
    throw InputError(
        "{} and {} have different budgets, or under steps different workers: give all rules the "
        "same",
        first, rule);
  }
}

std::vector<TuningGroup> group_points(const Tuning& tuning, const Points& points) {
  std::vector<TuningGroup> groups;
  std::map<RawConfig, std::size_t> group_places;
  std::map<RawConfig, std::size_t> candidate_places;
  for (RawConfig point : points.all) {
    RawConfig unseeded = point;
    unseeded.erase("seed");
    RawConfig terms = unseeded;
    RawConfig values;
    for (const std::string& name : tuning.axes) values.insert(terms.extract(name));
    // What a tuned optimizer brings along is part of the candidate.
    for (const std::string& name : tuning.axes) {
      if (!name.ends_with(".name")) continue;
      const std::string table = name.substr(0, name.find('.') + 1);
      for (const auto& [other, text] : unseeded) {
        if (other.starts_with(table)) values.insert(terms.extract(other));
      }
    }

    const auto group = group_places.try_emplace(terms, groups.size());
    if (group.second) groups.push_back({.label = points.label(terms)});
    auto& candidates = groups[group.first->second].candidates;
    const auto candidate = candidate_places.try_emplace(unseeded, candidates.size());
    if (candidate.second) candidates.push_back({.values = std::move(values)});
    candidates[candidate.first->second].reruns.push_back(std::move(point));
  }
  return groups;
}

}  // namespace

TuningPlan plan_tuning(Tuning tuning, const Points& points, Planner& planner) {
  for (std::string& name : tuning.axes) name = checked_name(name);
  std::ranges::sort(tuning.seeds);
  tuning.seeds.erase(std::ranges::unique(tuning.seeds).begin(), tuning.seeds.end());
  check_axes(tuning, points);
  std::vector<TuningGroup> groups = group_points(tuning, with_validation(points, planner));
  check_equal_terms(groups);
  if (std::cmp_greater(groups.size() * groups.front().candidates.size() * tuning.seeds.size(),
                       most_runs)) {
    throw InputError("the sweep has over {} trials: give [tune] fewer seeds", most_runs);
  }
  bool by_usual_metric = true;
  for (const TuningGroup& group : groups) {
    const Experiment sample = planner.build(group.candidates.front().reruns.front());
    if (sample.training.has_examples() && !validates(sample)) {
      throw InputError("tuning needs a validation set: give data.validation a share above 0");
    }
    fill_in_metric(tuning, sample);
    fill_in_direction(tuning, sample);
    by_usual_metric = by_usual_metric && tuning.metric == usual_metric(sample);
  }
  check_one_yardstick(tuning);
  fill_in_target(tuning, points, by_usual_metric);
  const std::string target =
      by_usual_metric && tuning.target ? canonical("target", to_text(*tuning.target)) : "";
  std::vector<const PlannedRun*> trials;
  for (TuningGroup& group : groups) {
    for (Candidate& candidate : group.candidates) {
      for (RawConfig& rerun : candidate.reruns) search_for(target, rerun);
      for (const std::int64_t seed : tuning.seeds) {
        candidate.trials.push_back(
            planner.plan(trial_of(candidate.reruns.front(), seed, target), /*trial=*/true));
      }
      trials.push_back(&candidate.trials.front());
    }
  }
  if (const auto inequality = unequal_samples(trials)) {
    throw InputError("{}: tune under max-samples or max-time", *inequality);
  }
  return {.tuning = std::move(tuning), .groups = std::move(groups)};
}

}  // namespace parasol
