#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "actors/runtime/stopwatch.hpp"
#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/runs/gpu_memory.hpp"
#include "experiments/runs/init_split.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "experiments/runs/partition_report.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {
namespace {

class Listing {
 public:
  void add(std::string_view label, const std::string& text) {
    text_ += fmt::format("{:<19}{}\n", label, one_line(text));
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void add_step(Listing& listing, const Training& training, const Batch& batch) {
  constexpr int most_repeats = 5;
  constexpr double enough_seconds = 2;
  Tensor weights = training.objective->initial_weights();
  Tensor gradient = kernels::blank_like(weights);
  OptimizerState state;
  double least = never;
  Score score;
  const Stopwatch all;
  for (int repeat = 0; repeat < most_repeats && (repeat < 2 || all.seconds() < enough_seconds);
       ++repeat) {
    const Stopwatch watch;
    score = training.objective->gradient(weights, batch, gradient);
    if (!std::isfinite(score.loss)) {
      throw InputError("the first batch's loss is {}: check the model, or add --data.standardize",
                       score.loss);
    }
    training.optimizer->step(weights, gradient, 0, state);
    least = std::min(least, watch.seconds());
  }
  listing.add("first loss", fmt::format("{:.6g}", score.loss));
  const auto samples = static_cast<double>(std::max<std::size_t>(batch.examples.size(), 1));
  listing.add("step time", fmt::format("{:.4g} ms on one thread, {:.0f} samples/s", 1e3 * least,
                                       samples / least));
}

void add_memory(Listing& listing, const Experiment& experiment) {
  const auto parts = plan_memory(experiment);

  listing.add("memory", fmt::format("about {}; {} are free", bytes_text(total_of(parts)),
                                    bytes_text(available_memory())));
  const double mapped = experiment.training.objective->info().mapped_bytes;
  for (const MemoryPart& part : parts) {
    const bool on_disk = &part == &parts.front() && mapped > 0;
    listing.add("  " + part.name,
                bytes_text(part.bytes) +
                    (on_disk ? fmt::format(", and {} mapped", bytes_text(mapped)) : ""));
  }
  const auto& gpus = experiment.training.devices.gpus;
  for (std::size_t place = 0; place < gpus.size(); ++place) {
    const auto on_gpu = plan_gpu_memory(experiment, place);
    listing.add(fmt::format("cuda:{}", gpus[place].number),
                fmt::format("about {} ({})", bytes_text(total_of(on_gpu)), list_of(on_gpu)));
  }
}

}  // namespace

int check_command(const Words& words) {
  const Arguments arguments = parse_arguments(words);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol check [CONFIG.toml] [settings]\n\n"
        "Takes the settings of 'parasol run', and writes nothing. It tries one batch, and prints\n"
        "shapes, parameters, metrics, the time of a step and the memory that the run needs.\n");
    return exit_finished;
  }
  if (arguments.out || arguments.force || arguments.positional.size() > 1) {
    throw InputError("check writes nothing: give at most a config file and settings, and no --out");
  }
  Inputs inputs;
  const Experiment experiment = build_experiment(resolve(with_config_file(arguments)), inputs);
  check_init_split(experiment.settings, inputs);
  const Training& training = experiment.training;
  const ObjectiveInfo& info = training.objective->info();
  const Batch batch{.examples = training.batches.next_examples(0, {.quota = BatchPlan::unlimited})};

  Listing listing;
  const Settings& settings = experiment.settings;
  listing.add(settings.has("problem") ? "problem" : "model", task_of(settings));
  if (settings.has("data.name")) listing.add("data", settings.text("data.name"));
  for (const auto& [heading, text] : training.objective->describe(batch))
    listing.add(heading, text);
  for (const auto& [heading, text] : describe_partition(training)) listing.add(heading, text);
  std::vector<std::string> metrics(info.metrics.size());
  std::ranges::transform(info.metrics, metrics.begin(), &Metric::name);
  listing.add("metrics", fmt::format("{}; target goes by {}", fmt::join(metrics, ", "),
                                     metrics[info.target_metric]));
  add_step(listing, training, batch);
  add_memory(listing, experiment);
  for (const auto& warning : experiment.warnings) complain("warning: " + warning);
  fmt::print("{}", listing.text());
  return exit_finished;
}

}  // namespace parasol
