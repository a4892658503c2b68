#include "experiments/sweeps/resume_sweep.hpp"

#include <algorithm>
#include <map>

#include "actors/runtime/cores.hpp"
#include "experiments/migration/stored_config.hpp"
#include "experiments/migration/stored_direction.hpp"
#include "experiments/sweeps/scheduler.hpp"
#include "experiments/sweeps/selection.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

RawConfig config_of(const Manifest::Run& run) {
  RawConfig config;
  for (const auto& [name, value] : run.settings.values()) config[name] = to_text(value);
  return config;
}

/// What all candidates of a group, and its results, have in common.
RawConfig terms_of(const Manifest::Run& run, const Tuning& tuning) {
  RawConfig config = config_of(run);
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

TuningGroup tuning_group_of(const Manifest& manifest, const RawConfig& terms) {
  const Tuning& tuning = *manifest.tuning;
  TuningGroup group{.label = terms.at("rule.name")};
  for (const Manifest::Run& run : manifest.runs) {
    if (!run.trial || terms_of(run, tuning) != terms) continue;
    RawConfig values = config_of(run);
    std::erase_if(values,
                  [&](auto& entry) { return !std::ranges::count(tuning.axes, entry.first); });
    auto candidate = std::ranges::find(group.candidates, values, &Candidate::values);
    if (candidate == group.candidates.end())
      candidate = group.candidates.insert(candidate, {.values = values});
    PlannedRun& trial = candidate->trials.emplace_back();
    trial.settings = run.settings;
    trial.identity = run.slot.identity;
  }
  return group;
}

/// Chooses among the ended trials of a manifest alone, for a sweep that cannot be planned again.
/// The runs that waited for that get the winners' settings, and no slot yet.
void choose_from_trials(Manifest& manifest, SweepFolder& folder) {
  std::map<RawConfig, std::vector<Manifest::Run*>> waiting;
  for (Manifest::Run& run : manifest.runs) {
    if (run.slot.identity.empty() && !run.forfeit)
      waiting[terms_of(run, *manifest.tuning)].push_back(&run);
  }
  for (const auto& [terms, runs] : waiting) {
    const TuningGroup group = tuning_group_of(manifest, terms);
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
      run->settings = std::move(settings);
      run->chosen = true;
    }
  }
}

/// Does the manifest's runs that have not ended, and says how each stands. A run whose values have
/// just been chosen gets its slot first.
std::vector<Job> do_missing(Manifest& manifest, SweepFolder& folder, const SweepOptions& options,
                            const SweepObserver& observer, int& started) {
  const RunReader other(folder.root() / folder.stored().begin()->second);
  // A manifest leaves this out.
  const std::string keep = stored_config(other).at("keep-checkpoint");
  Points points{.all = {}, .varied = manifest.axes, .warnings = {}};
  std::vector<Manifest::Run*> missing;
  for (Manifest::Run& run : manifest.runs) {
    if (!run.chosen && (run.slot.identity.empty() || folder.inspect(run.slot).ended())) continue;
    points.all.push_back(planned_config(config_of(run), manifest.run_format, other));
    points.all.back()["keep-checkpoint"] = keep;
    missing.push_back(&run);
  }
  Planner planner(points, options.threads);
  std::vector<Job> jobs;
  for (Manifest::Run* run : missing) {
    PlannedRun planned = planner.plan(points.all[jobs.size()]);
    if (run->chosen) run->slot = folder.slot_of(planned.identity, planned.label, /*trial=*/false);
    // No run of today has an old one, so those results serve that sweep alone.
    planned.identity = run->slot.identity;
    jobs.push_back({.run = std::move(planned), .slot = run->slot, .standing = {}});
  }
  if (std::ranges::any_of(missing, &Manifest::Run::chosen))
    write_manifest(folder, manifest, /*keep_earlier=*/false);

  Scheduler scheduler(folder, planner.inputs(), options, observer, [&] {
    SweepProgress progress;
    for (const Job& job : jobs) {
      ++progress.counts.at(static_cast<std::size_t>(job.standing.state));
      if (job.standing.ended()) progress.share_done += 1 / static_cast<double>(jobs.size());
    }
    observer.on_progress(progress);
  });
  scheduler.run(jobs, options.wait);
  started += scheduler.started();
  return jobs;
}

}  // namespace

SweepState resume_sweep(SweepOptions options, const SweepObserver& observer) {
  SweepFolder folder(options.folder);
  auto manifest = read_manifest(folder);
  if (!manifest || manifest->run_format >= run_file_format || folder.stored().empty()) {
    throw InputError("{} is a sweep's folder: repeat the sweep, or give one of the files in {}",
                     folder.root().string(), (folder.root() / "runs").string());
  }
  if (options.threads == 0) options.threads = available_cores();
  if (options.memory_bytes == 0) options.memory_bytes = usual_memory_share * available_memory();

  folder.create(/*with_trials=*/false);
  int started = 0;
  std::vector<Job> jobs = do_missing(*manifest, folder, options, observer, started);
  if (auto& tuning = manifest->tuning) {
    tuning->higher_is_better = planned_higher_is_better(tuning->metric);
    // Looks at the folder again, which now has more trials.
    SweepFolder with_trials(options.folder);
    choose_from_trials(*manifest, with_trials);
    if (std::ranges::any_of(manifest->runs, &Manifest::Run::chosen)) {
      std::ranges::move(do_missing(*manifest, with_trials, options, observer, started),
                        std::back_inserter(jobs));
    } else if (std::ranges::any_of(manifest->runs, &Manifest::Run::forfeit)) {
      write_manifest(folder, *manifest, /*keep_earlier=*/false);
    }
  }

  SweepState state = read_sweep(folder.root());
  state.started = started;
  // The files do not show a failure that a repeat may mend.
  for (const Job& job : jobs) {
    if (job.standing.state != RunState::failed) continue;
    std::ranges::find(state.runs, folder.path_of(job.slot), &SweepRun::file)->standing =
        job.standing;
  }
  return state;
}

}  // namespace parasol
