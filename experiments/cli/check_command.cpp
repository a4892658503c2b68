#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "actors/runtime/stopwatch.hpp"
#include "experiments/cli/arguments.hpp"
#include "experiments/cli/model_commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/models/model.hpp"
#include "experiments/models/rehearsal.hpp"
#include "experiments/runs/card_memory.hpp"
#include "experiments/runs/init_split.hpp"
#include "experiments/runs/memory_plan.hpp"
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

std::string counted(const Split& split, std::string_view what) {
  return fmt::format("{} {}", split.size(), what);
}

std::string first_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 20;
  const std::span shown(names.data(), std::min(names.size(), most));
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     names.size() > most ? fmt::format(" and {} more", names.size() - most) : "");
}

void add_shapes(Listing& listing, const Model& model, const Batch& step) {
  const Task& task = model.task();
  const Split& train = task.data.train;
  std::vector sets{counted(train, "training"), counted(task.data.test, "test")};
  if (!task.data.validation.empty()) sets.push_back(counted(task.data.validation, "validation"));
  listing.add("examples", fmt::format("{}", fmt::join(sets, ", ")));
  const Examples batch = sample_batch(task, std::ssize(step.examples), /*training=*/true);
  for (std::size_t i = 0; i < batch.inputs.size(); ++i) {
    const Array& input = train.inputs[i];
    listing.add("input", describe_tensor(input.name, batch.inputs[i]) +
                             (input.encoding == Encoding::pixels ? ", divided by 255" : "") +
                             (input.mean.defined() ? ", standardised" : ""));
  }
  if (!task.data.feature_names.empty()) listing.add("features", first_of(task.data.feature_names));
  for (std::size_t i = 0; i < batch.targets.size(); ++i) {
    const Array& target = train.targets[i];
    const auto head = std::ranges::find(task.heads, i, &Head::target);
    std::string text = describe_tensor(target.name, batch.targets[i]);
    if (target.encoding == Encoding::pixels) text += ", divided by 255";
    text += ", under " + (task.own_loss ? "the model's own loss"
                                        : loss_names()[static_cast<std::size_t>(head->loss)]);
    if (!task.own_loss && head->weight != 1) text += fmt::format(" times {}", head->weight);
    listing.add("target", text);
    if (!target.words.empty()) listing.add("classes", first_of(target.words));
  }
  if (!task.predicting) return;
  for (const ModelOutput& output : model.predict({.weights = model.initial_weights()}, batch, 0)) {
    if (output.tensor.defined()) listing.add("output", describe_tensor(output.name, output.tensor));
  }
}

std::string parameter_text(const Objective& objective) {
  std::string text = fmt::format("{} trained", objective.info().parameters);
  const Model* model = as_model(objective);
  if (model == nullptr || !model->task().network) return text;
  const auto add = [&](const std::vector<NamedTensor>& tensors, std::string_view what) {
    std::int64_t count = 0;
    for (const auto& [name, tensor] : tensors) count += tensor.numel();
    if (count > 0) text += fmt::format(", {} {}", count, what);
  };
  add(model->task().network->frozen(), "frozen");
  add(model->task().network->buffers(), "in buffers");
  return text;
}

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
  const double mapped = mapped_bytes(experiment);
  for (const MemoryPart& part : parts) {
    const bool on_disk = &part == &parts.front() && mapped > 0;
    listing.add("  " + part.name,
                bytes_text(part.bytes) +
                    (on_disk ? fmt::format(", and {} mapped", bytes_text(mapped)) : ""));
  }
  const auto& cards = experiment.training.devices.cards;
  for (std::size_t place = 0; place < cards.size(); ++place) {
    const auto on_card = plan_card_memory(experiment, place);
    listing.add(fmt::format("cuda:{}", cards[place].number),
                fmt::format("about {} ({})", bytes_text(total_of(on_card)), list_of(on_card)));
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
  Given given = with_config_file(arguments);
  Inputs inputs;
  const Experiment experiment = build_experiment(resolve(std::move(given)), inputs);
  check_init_split(experiment.settings, inputs);
  const Training& training = experiment.training;
  const ObjectiveInfo& info = training.objective->info();
  const Batch batch{.examples = training.batches.next_examples(0, {.quota = BatchPlan::unlimited})};

  Listing listing;
  const Model* model = as_model(*training.objective);
  listing.add(model != nullptr ? "model" : "problem", task_of(experiment.settings));
  if (model != nullptr) {
    listing.add("data", experiment.settings.text("data.name"));
    add_shapes(listing, *model, batch);
  }
  listing.add("parameters", parameter_text(*training.objective));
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
