#include "experiments/cli/display.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "experiments/cli/progress_line.hpp"
#include "experiments/config/resolve.hpp"

namespace parasol {
namespace {

std::string describe(const Experiment& experiment) {
  const Settings& settings = experiment.settings;
  const std::string task = !settings.has("data.name") ? task_of(settings)
                                                      : fmt::format("{} on {}", task_of(settings),
                                                                    settings.text("data.name"));
  const Training& training = experiment.training;
  const std::string clients =
      training.has_clients() ? fmt::format("clients {}, ", training.batches.clients) : "";
  const std::string window = training.local_epochs > 0
                                 ? fmt::format("local-epochs {:.3g}", training.local_epochs)
                                 : fmt::format("window {}", training.window);
  return fmt::format("{}, {}workers {}, {}, optimizer {}, {}, {} clock", settings.text("rule.name"),
                     clients, settings.integer("workers"), window, settings.text("optimizer.name"),
                     task, settings.text("clock"));
}

}  // namespace

std::string describe_progress(const Progress& progress, bool with_samples) {
  std::string text = with_samples ? fmt::format("{} samples  ", progress.samples) : "";
  if (progress.steps == 0) return text + "no commit yet";
  text += fmt::format("loss {:.4g}", progress.loss);
  if (!std::isnan(progress.accuracy))
    text += fmt::format("  accuracy {:.1f}%", 100 * progress.accuracy);
  return text + fmt::format("  staleness {:.1f}", progress.mean_staleness());
}

std::string summary(const Experiment& experiment, const Outcome& outcome, const std::string& path) {
  const Progress& progress = outcome.progress;
  const auto row = [](std::string_view label, const std::string& text) {
    return fmt::format("  {:<11}{}\n", label, one_line(text));
  };
  std::string text = fmt::format("{}: {}\n", name_of(outcome.stop.status), outcome.stop.reason);
  text += row("run", describe(experiment));
  if (experiment.training.devices.uses_gpus()) {
    text += row("devices", experiment.settings.text("devices"));
  }
  text += row("work", fmt::format("{} samples, {} steps, {} commits, mean staleness {:.2f}",
                                  progress.samples, progress.steps, progress.commits,
                                  progress.mean_staleness()));
  if (experiment.training.has_clients()) {
    text +=
        row("rounds", fmt::format("{}, with {} dropouts and {} missed deadlines", progress.rounds,
                                  progress.dropouts, progress.missed_deadlines));
  }
  const double rate =
      static_cast<double>(progress.samples) / std::max(progress.train_seconds, 1e-9);
  text += row("time",
              fmt::format("{:.4g} s on the run's clock, {:.4g} s of wall time, {:.0f} samples/s",
                          progress.time, progress.train_seconds, rate));
  // An earlier evaluation would pass for the result of a run that has none.
  if (outcome.stop.status == Status::finished) {
    const auto& metrics = experiment.training.objective->info().metrics;
    std::vector<std::string> results;
    results.reserve(metrics.size());
    for (std::size_t i = 0; i < outcome.evaluation.size(); ++i) {
      results.push_back(fmt::format("{} {:.6g}", metrics[i].name, outcome.evaluation[i]));
    }
    text += row("result", fmt::format("{}", fmt::join(results, ", ")));
  }
  return text + row("file", outcome.resumable ? path + ", which 'parasol resume' continues" : path);
}

}  // namespace parasol
