#include "experiments/sweeps/resume_sweep.hpp"

#include <algorithm>

#include "actors/runtime/cores.hpp"
#include "experiments/migration/stored_config.hpp"
#include "experiments/sweeps/scheduler.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

SweepState resume_sweep(SweepOptions options, const SweepObserver& observer) {
  const SweepFolder folder(options.folder);
  const auto manifest = read_manifest(folder);
  if (!manifest || manifest->run_format >= run_file_format || folder.stored().empty()) {
    throw InputError("{} is a sweep's folder: repeat the sweep, or give one of the files in {}",
                     folder.root().string(), (folder.root() / "runs").string());
  }
  if (options.threads == 0) options.threads = available_cores();
  if (options.memory_bytes == 0) options.memory_bytes = usual_memory_share * available_memory();

  Points points{.all = {}, .varied = manifest->axes, .warnings = {}};
  std::vector<Job> jobs;
  for (const Manifest::Run& run : manifest->runs) {
    if (run.slot.identity.empty() || folder.inspect(run.slot).ended()) continue;
    const RunReader other(folder.root() / folder.stored().begin()->second);
    points.all.push_back(planned_config(run.config, manifest->run_format, other));
    jobs.push_back({.run = {}, .slot = run.slot, .standing = {}});
  }
  Planner planner(points, options.threads);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    jobs[index].run = planner.plan(points.all[index]);
    // No run of today has it, so these results serve that sweep alone.
    jobs[index].run.identity = jobs[index].slot.identity;
  }

  folder.create(/*with_trials=*/false);
  Scheduler scheduler(folder, planner.inputs(), options, observer, [&] {
    SweepProgress progress;
    for (const Job& job : jobs) {
      ++progress.counts.at(static_cast<std::size_t>(job.standing.state));
      if (job.standing.ended()) progress.share_done += 1 / static_cast<double>(jobs.size());
    }
    observer.on_progress(progress);
  });
  scheduler.run(jobs, options.wait);

  SweepState state = read_sweep(folder.root());
  state.started = scheduler.started();
  // The files do not show a failure that a repeat may mend.
  for (const Job& job : jobs) {
    if (job.standing.state != RunState::failed) continue;
    std::ranges::find(state.runs, folder.path_of(job.slot), &SweepRun::file)->standing =
        job.standing;
  }
  return state;
}

}  // namespace parasol
