#include "experiments/sweeps/run_sweep.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "actors/runtime/cores.hpp"
#include "experiments/runs/provenance.hpp"
#include "experiments/sweeps/equal_work.hpp"
#include "experiments/sweeps/outdated.hpp"
#include "experiments/sweeps/scheduler.hpp"
#include "experiments/sweeps/selection.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// The run files that the manifest does not ask for.
std::vector<std::filesystem::path> strays_of(const SweepFolder& folder, const Manifest& manifest) {
  auto strays = folder.stored();
  for (const Manifest::Run& run : manifest.runs) strays.erase(run.slot.identity);
  std::vector<std::filesystem::path> files;
  files.reserve(strays.size());
  for (const auto& [identity, file] : strays) files.push_back(file);
  return files;
}

SweepOptions with_threads(SweepOptions options) {
  if (options.threads == 0) options.threads = available_cores();
  return options;
}

/// A sweep's runs in its folder: first the trials, if it tunes, and then the results.
class Campaign {
 public:
  Campaign(const Sweep& sweep, SweepOptions options)
      : options_(with_threads(std::move(options))),
        folder_(options_.folder),
        points_(expand(sweep)),
        planner_(points_, options_.threads, options_.other_machines) {
    if (std::error_code ignored; std::filesystem::is_regular_file(folder_.root(), ignored)) {
      throw InputError("--out {} is a file: give a folder", folder_.root().string());
    }
    const auto earlier = read_manifest(folder_);
    if (earlier) keep_device_kind(*earlier);
    if (sweep.tuning) {
      tuning_ = plan_tuning(*sweep.tuning, points_, planner_);
      for (const TuningGroup& group : tuning_->groups) {
        for (const Candidate& candidate : group.candidates) {
          for (const PlannedRun& trial : candidate.trials) add(trials_, trial);
        }
      }
      pruner_.emplace(*tuning_, folder_, trials_);
      select();
    } else {
      for (const RawConfig& point : points_.all) add(results_, planner_.plan(point));
      warn_of_unequal_work();
    }
    check_gpus_are_there();
    fill_in_memory();
    if (earlier) look_for_outdated_runs(*earlier);
  }

  SweepState run(const SweepObserver& observer) {
    for (const auto& warning : plan_warnings()) observer.on_warning(warning);
    write();
    // Once here, rather than in every fork.
    provenance();
    Scheduler scheduler(folder_, planner_.inputs(), options_, observer,
                        [&] { observer.on_progress(progress(scheduler.work_in_progress())); });
    observer.on_progress(progress(0));
    if (pruner_) {
      take_stock(trials_, observer);
      while (observer.pending_signal() == 0) {
        const auto round = pruner_->next_round();
        if (round.empty()) break;
        scheduler.run_round(round, *pruner_);
      }
      select();
      write_manifest(folder_, manifest(), /*keep_earlier=*/false);
    }
    if (awaited_.empty()) discard_pruned_checkpoints();
    take_stock(results_, observer);
    scheduler.run(results_, options_.wait);
    observer.on_progress(progress(0));
    return state(scheduler.started());
  }

  void write() const {
    folder_.create(tuning_.has_value());
    write_manifest(folder_, manifest(), /*keep_earlier=*/outdated_.has_value());
  }

  SweepEstimate estimate() {
    SweepEstimate estimate{.runs = {},
                           .warnings = plan_warnings(),
                           .threads = options_.threads,
                           .gpus = planner_.gpus_assumed()};
    std::ranges::copy(warnings_, std::back_inserter(estimate.warnings));
    Timer timer;
    for_each_job([&](const Job& job) {
      SweepEstimate::Run run{.label = job.run.label,
                             .identity = job.slot.identity,
                             .trial = job.run.trial,
                             .state = job.standing.state};
      if (run.state == RunState::failed && options_.retry_failed) run.state = RunState::pending;
      if (run.state > RunState::failed) {
        run.core_seconds = timer.core_seconds(planner_.build(job.run.given), options_.threads);
        run.disk_bytes = job.run.cost.disk_bytes;
        run.memory_bytes = job.run.cost.memory_bytes;
      }
      estimate.runs.push_back(std::move(run));
    });
    return estimate;
  }

 private:
  template <class Visit>
  void for_each_job(Visit visit) const {
    for (const auto* jobs : {&trials_, &results_, &awaited_}) std::ranges::for_each(*jobs, visit);
  }

  void keep_device_kind(const Manifest& earlier) {
    for (const Manifest::Run& run : earlier.runs) {
      if (!folder_.stored().contains(run.slot.identity)) continue;
      const bool on_gpus = run.settings.text_or("devices", "cpu") != "cpu";
      planner_.keep_device_kind(on_gpus);
      if (on_gpus) return;
    }
  }

  void check_gpus_are_there() const {
    for_each_job([&](const Job& job) {
      const bool retried = job.standing.state == RunState::failed && options_.retry_failed;
      if (!job.run.lacks_gpu || (job.standing.ended() && !retried)) return;
      throw InputError(
          "the runs in {} are on GPUs, and none is idle for '{}': try later, or give --devices cpu "
          "to do all again on the CPU",
          folder_.root().string(), job.run.label);
    });
  }

  /// Two spellings of the same run are one run.
  void add(std::vector<Job>& jobs, PlannedRun run) {
    const std::string name = run.settings.text_or("name", "");
    const auto [known, is_new] = names_by_identity_.emplace(run.identity, name);
    if (known->second != name) {
      throw InputError(
          "one run has the names '{}' and '{}': give each name with what it stands for, in "
          "[[paired]] or [for.RULE]",
          known->second, name);
    }
    if (!is_new) return;
    RunSlot slot = folder_.slot_of(run.identity, run.label, run.trial);
    RunStanding standing = folder_.inspect(slot);
    jobs.push_back(
        {.run = std::move(run), .slot = std::move(slot), .standing = std::move(standing)});
  }

  void select() {
    for (const Job& job : std::exchange(results_, {})) names_by_identity_.erase(job.run.identity);
    awaited_.clear();
    choices_.clear();
    warnings_.clear();
    pruner_->next_round();
    for (const TuningGroup& group : tuning_->groups) {
      const Selection selection = select_winner(tuning_->tuning, group, folder_, pruner_->pruned());
      std::ranges::copy(selection.warnings, std::back_inserter(warnings_));
      if (selection.winner == nullptr) {
        await(group.candidates.front(), selection.all_diverged);
        continue;
      }
      choices_.push_back(
          {.label = group.label, .values = selection.winner->values, .score = selection.score});
      for (const RawConfig& rerun : selection.winner->reruns) add(results_, planner_.plan(rerun));
    }
  }

  /// Any candidate's reruns stand in for those of the winner that is yet to be found.
  void await(const Candidate& candidate, bool forfeit) {
    for (RawConfig rerun : candidate.reruns) {
      PlannedRun run = planner_.plan(rerun);
      for (const auto& [name, text] : candidate.values) {
        run.settings.erase(name);
        rerun[name] = "best";
      }
      run.label = points_.label(rerun);
      awaited_.push_back({.run = std::move(run),
                          .slot = {},
                          .standing = {.state = forfeit ? RunState::diverged : RunState::pending}});
    }
  }

  /// A sweep may study just this, as one over staleness does, but must not pass for a fair
  /// comparison.
  void warn_of_unequal_work() {
    std::vector<const PlannedRun*> runs;
    for_each_job([&](const Job& job) { runs.push_back(&job.run); });
    if (const auto inequality = unequal_samples(runs)) {
      warnings_.push_back(*inequality + ": to compare them on equal work, use max-samples");
    }
  }

  void look_for_outdated_runs(const Manifest& earlier) {
    std::vector<const PlannedRun*> pending;
    for_each_job([&](const Job& job) {
      if (job.standing.state == RunState::pending && !job.slot.file.empty())
        pending.push_back(&job.run);
    });
    outdated_ =
        explain_outdated(folder_, earlier, strays_of(folder_, manifest()), pending, planner_);
  }

  void fill_in_memory() {
    if (options_.memory_bytes == 0) {
      options_.memory_bytes = usual_memory_share * available_memory();
      return;
    }
    for_each_job([&](const Job& job) {
      if (job.standing.ended() || job.run.cost.memory_bytes <= options_.memory_bytes) return;
      throw InputError("the run '{}' needs about {:.2g} GB: raise --memory", job.run.label,
                       job.run.cost.memory_bytes / 1e9);
    });
  }

  void discard_pruned_checkpoints() const {
    for (const Job& job : trials_) {
      if (job.standing.state == RunState::pruned)
        folder_.discard_checkpoint(job.slot, options_.lease_seconds);
    }
  }

  /// Deals with what earlier processes have left.
  void take_stock(std::vector<Job>& jobs, const SweepObserver& observer) const {
    for (Job& job : jobs) {
      if (job.standing.state == RunState::failed && options_.retry_failed) {
        folder_.forget_failure(job.slot);
        job.standing = folder_.inspect(job.slot);
      }
      if (job.standing.state == RunState::failed) observer.on_failure(job.slot, job.standing.cause);
      if (job.standing.state <= RunState::diverged) folder_.tidy(job.slot, options_.lease_seconds);
    }
  }

  std::vector<std::string> plan_warnings() const {
    auto warnings = points_.warnings;
    std::ranges::copy(planner_.warnings(), std::back_inserter(warnings));
    if (outdated_) warnings.push_back(*outdated_);
    return warnings;
  }

  SweepProgress progress(double work_in_progress) const {
    SweepProgress progress;
    double all = 0;
    double done = work_in_progress;
    for_each_job([&](const Job& job) {
      ++progress.counts.at(static_cast<std::size_t>(job.standing.state));
      const double work = std::isfinite(job.run.cost.work) ? job.run.cost.work : 1e10;
      all += work;
      if (job.standing.ended()) done += work;
    });
    progress.share_done = done / all;
    return progress;
  }

  Manifest manifest() const {
    Manifest manifest{.axes = points_.varied,
                      .runs = {},
                      .tuning = tuning_ ? std::optional(tuning_->tuning) : std::nullopt,
                      .choices = choices_,
                      .warnings = warnings_};
    for_each_job([&](const Job& job) {
      manifest.runs.push_back({.slot = job.slot,
                               .trial = job.run.trial,
                               .forfeit = job.slot.file.empty() && job.standing.ended(),
                               .pruned = job.standing.state == RunState::pruned,
                               .settings = job.run.settings});
    });
    return manifest;
  }

  SweepState state(int started) const {
    SweepState state{.runs = {},
                     .choices = choices_,
                     .warnings = warnings_,
                     .strays = strays_of(folder_, manifest()).size(),
                     .started = started};
    for_each_job([&](const Job& job) {
      state.runs.push_back({.file = job.slot.file.empty() ? "" : folder_.path_of(job.slot),
                            .trial = job.run.trial,
                            .standing = job.standing,
                            .settings = job.run.settings});
    });
    return state;
  }

  SweepOptions options_;
  SweepFolder folder_;
  Points points_;
  Planner planner_;
  std::optional<TuningPlan> tuning_;
  std::map<std::string, std::string> names_by_identity_;
  std::vector<Job> trials_;
  std::optional<Pruner> pruner_;
  std::vector<Job> results_;
  std::vector<Job> awaited_;
  std::vector<Manifest::Choice> choices_;
  /// About the results, so they go with them into tables.
  std::vector<std::string> warnings_;
  std::optional<std::string> outdated_;
};

}  // namespace

SweepState run_sweep(const Sweep& sweep, SweepOptions options, const SweepObserver& observer) {
  return Campaign(sweep, std::move(options)).run(observer);
}

SweepEstimate estimate_sweep(const Sweep& sweep, SweepOptions options) {
  return Campaign(sweep, std::move(options)).estimate();
}

void prepare_sweep(const Sweep& sweep, SweepOptions options) {
  Campaign(sweep, std::move(options)).write();
}

SweepState read_sweep(const std::filesystem::path& folder) {
  const SweepFolder files(folder);
  const auto manifest = read_manifest(files);
  if (!manifest) {
    throw InputError("{} holds no sweep: give the folder that was the sweep's --out",
                     folder.string());
  }
  SweepState state{.runs = {},
                   .choices = manifest->choices,
                   .warnings = manifest->warnings,
                   .strays = strays_of(files, *manifest).size()};
  for (const Manifest::Run& run : manifest->runs) {
    SweepRun& entry =
        state.runs.emplace_back(SweepRun{.file = {}, .trial = run.trial, .standing = {}});
    if (run.forfeit) entry.standing.state = RunState::diverged;
    if (run.slot.identity.empty()) continue;
    entry.file = files.path_of(run.slot);
    entry.standing = files.inspect(run.slot);
    if (run.pruned && entry.standing.state > RunState::running)
      entry.standing.state = RunState::pruned;
  }
  return state;
}

}  // namespace parasol
