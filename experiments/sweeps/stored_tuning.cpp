#include "experiments/sweeps/stored_tuning.hpp"

#include <algorithm>

#include "experiments/sweeps/selection.hpp"

namespace parasol {
namespace {

/// What all candidates of a group, and its results, have in common.
RawConfig terms_of(RawConfig config, const Tuning& tuning) {
  // The last two may follow from a tuned setting.
  for (const char* name : {"seed", "target", "schedule.samples", "eval-every"}) config.erase(name);
  for (const std::string& axis : tuning.axes) {
    config.erase(axis);
    if (axis == "optimizer.name") config.erase("lr");
    if (!axis.ends_with(".name")) continue;
    const std::string table = axis.substr(0, axis.find('.') + 1);
    std::erase_if(config, [&](const auto& entry) { return entry.first.starts_with(table); });
  }
  return config;
}

TuningGroup contest_of(const Manifest& manifest, const RawConfig& terms) {
  const Tuning& tuning = *manifest.tuning;
  TuningGroup group{.label = terms.at("rule.name")};
  for (const Manifest::Run& run : manifest.runs) {
    if (!run.trial || terms_of(run.config, tuning) != terms) continue;
    RawConfig values = run.config;
    std::erase_if(values,
                  [&](auto& entry) { return !std::ranges::count(tuning.axes, entry.first); });
    auto candidate = std::ranges::find(group.candidates, values, &Candidate::values);
    if (candidate == group.candidates.end())
      candidate = group.candidates.insert(candidate, {.values = values});
    PlannedRun& trial = candidate->trials.emplace_back();
    trial.given = run.config;
    trial.settings = run.settings;
    trial.identity = run.slot.identity;
    trial.trial = true;
  }
  return group;
}

}  // namespace

void choose_from_trials(Manifest& manifest, SweepFolder& folder) {
  std::map<RawConfig, std::vector<Manifest::Run*>> waiting;
  for (Manifest::Run& run : manifest.runs) {
    if (run.slot.identity.empty() && !run.forfeit)
      waiting[terms_of(run.config, *manifest.tuning)].push_back(&run);
  }
  for (const auto& [terms, runs] : waiting) {
    const TuningGroup group = contest_of(manifest, terms);
    if (group.candidates.empty()) continue;
    const Selection selection = select_winner(*manifest.tuning, group, folder);
    std::ranges::copy(selection.warnings, std::back_inserter(manifest.warnings));
    for (Manifest::Run* run : runs) run->forfeit = selection.all_diverged;
    if (selection.winner == nullptr) continue;
    manifest.choices.push_back(
        {.label = group.label, .values = selection.winner->values, .score = selection.score});
    for (Manifest::Run* run : runs) {
      Settings settings = selection.winner->trials.front().settings;
      for (const char* own : {"seed", "target"}) {
        if (run->settings.has(own)) settings.set(own, run->settings.values().at(own));
      }
      run->config.clear();
      for (const auto& [name, value] : settings.values()) run->config[name] = to_text(value);
      run->settings = std::move(settings);
      run->chosen = true;
    }
  }
}

}  // namespace parasol
