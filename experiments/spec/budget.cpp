#include "experiments/spec/budget.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ranges>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// The mean batch of a part of the mean size. Unlike that of the parts themselves, it is the same
/// for every seed, and so are the windows that follow from it.
double usual_batch(const BatchPlan& batches) {
  const auto batch = static_cast<double>(batches.batch_size);
  if (batches.examples == 0 || batches.partition == Partition::none) return batch;
  const double part = batches.mean_examples();
  return part / std::ceil(part / batch);
}

/// Steps that take that many samples, if all workers take as many.
std::int64_t steps_for(const Training& training, double samples) {
  // The allowance keeps a rounded mean batch from adding a step.
  const double steps =
      std::ceil(samples / (training.workers() * usual_batch(training.batches)) - 1e-9);
  return static_cast<std::int64_t>(std::clamp(steps, 1.0, 1e15));
}

/// About as many as the budget's tokens take.
double samples_in_tokens(const Training& training) {
  return std::ceil(training.budget.tokens / training.objective->info().tokens_per_example);
}

double samples_in_steps(const Training& training) {
  if (training.budget.steps == never) return never;
  const auto steps = static_cast<std::int64_t>(training.budget.steps / training.workers());
  return static_cast<double>(StepsInSamples(training).samples_in(steps));
}

void add_window(Training& training, const RunSpec& spec) {
  const RuleInfo& rule = training.rule_info;
  const BatchPlan& batches = training.batches;
  // With a longer window, the first to commit would use up the others' shares.
  const bool cuts = !spec.budget.whole_windows;
  const double samples =
      cuts ? std::min(training.budget.samples, samples_in_tokens(training)) : never;
  const double steps = cuts ? spec.budget.steps : never;

  const bool by_default =
      rule.takes_window && rule.takes_clients && training.has_examples() && !spec.rule.window &&
      (rule.defaults.window == RuleDefaults::local_epoch || training.has_clients());
  if (!spec.rule.local_epochs && !by_default) {
    const std::int64_t asked =
        spec.rule.window.value_or(std::max<std::int64_t>(1, rule.defaults.window));
    training.window = std::min<std::int64_t>(
        {asked, steps_for(training, samples), std::llround(std::min(steps, 1e15))});
    return;
  }
  const double steps_per_epoch = batches.mean_examples() / usual_batch(batches);
  training.local_epochs = std::min({spec.rule.local_epochs.value_or(1), steps / steps_per_epoch,
                                    samples / (training.workers() * batches.mean_examples())});
  training.window =
      std::max<std::int64_t>(1, std::llround(training.local_epochs * steps_per_epoch));
}

double samples_per_window(const Training& training) {
  const BatchPlan& batches = training.batches;
  if (!training.has_clients() && training.local_epochs == 0)
    return static_cast<double>(training.window) * training.mean_batch;
  double sum = 0;
  for (int part = 0; part < batches.parts(); ++part) {
    const std::int64_t steps = training.window_on(part);
    // A client begins anew each time, and may never come to its short last batch.
    sum += training.has_clients() ? static_cast<double>(batches.samples_in(part, steps))
                                  : static_cast<double>(steps) * batches.mean_batch(part);
  }
  return sum / batches.parts();
}

std::size_t target_metric(const ObjectiveInfo& info, bool on_validation) {
  if (!on_validation) return info.target_metric;
  const std::string& usual = info.metrics.at(info.target_metric).name;
  const auto found =
      std::ranges::find(info.metrics, "val_" + usual.substr(usual.find('_') + 1), &Metric::name);
  if (found == info.metrics.end())
    throw InputError("target-set validation needs such a set: add --data.validation 0.1");
  return static_cast<std::size_t>(found - info.metrics.begin());
}

/// The samples of an epoch, or of one step by every worker.
double samples_per_length(const BatchPlan& batches) {
  return static_cast<double>(batches.examples > 0 ? batches.examples : batches.workers);
}

}  // namespace

StepsInSamples::StepsInSamples(const Training& training) : batch_(training.batches.batch_size) {
  const BatchPlan& batches = training.batches;
  if (batches.clients > 0) {
    // Any client may come next, so only a mean is known.
    double steps = 0;
    for (int client = 0; client < batches.clients; ++client)
      steps += static_cast<double>(training.window_on(client)) / batches.clients;
    parts_[{std::llround(batches.workers * training.samples_per_window / steps), 1}] = 1;
    return;
  }
  const bool whole_batches = batches.examples == 0 || batches.partition == Partition::none;
  for (int worker = 0; worker < batches.workers; ++worker) {
    ++parts_[{whole_batches ? batch_ : batches.examples_of(worker),
              whole_batches ? 1 : batches.steps_per_epoch(worker)}];
  }
}

std::int64_t StepsInSamples::samples_in(std::int64_t steps) const {
  // In a double, since a budget may be far beyond what a run will take.
  double samples = 0;
  for (const auto& [part, workers] : parts_) {
    const auto [size, steps_per_epoch] = part;
    const auto [epochs, rest] = std::div(steps, steps_per_epoch);
    samples +=
        static_cast<double>(workers) * (static_cast<double>(epochs) * static_cast<double>(size) +
                                        static_cast<double>(rest * batch_));
  }
  return static_cast<std::int64_t>(std::min(samples, 1e18));
}

std::int64_t StepsInSamples::steps_in(std::int64_t samples) const {
  const auto candidates = std::views::iota(std::int64_t{1}, samples + 1);
  const auto is_complete = [&](std::int64_t steps) { return samples_in(steps) <= samples; };
  return *std::ranges::partition_point(candidates, is_complete) - 1;
}

double own_length(const BudgetSpec& budget, const BatchPlan& batches) {
  const bool by_default = batches.examples == 0 && batches.clients == 0 && budget.length != never;
  if (!budget.retire.value_or(by_default)) return never;
  if (budget.length != never) return budget.length;
  const double length = budget.samples / samples_per_length(batches);
  return batches.examples > 0 ? length : std::ceil(length);
}

void add_budget(Training& training, const RunSpec& spec) {
  const BudgetSpec& asked = spec.budget;
  Budget& budget = training.budget = {.length = own_length(asked, training.batches),
                                      .seconds = asked.seconds,
                                      .samples = asked.samples,
                                      .commits = asked.commits,
                                      .target = asked.target,
                                      .steps = asked.steps * training.workers(),
                                      .tokens = asked.tokens,
                                      .rounds = asked.rounds};
  if (asked.tokens != never && !training.has_tokens()) {
    throw InputError("max-tokens needs labels that are sequences of tokens: use max-samples");
  }
  training.target_metric = target_metric(training.objective->info(), asked.target_on_validation);
  if (budget.length == never) {
    const double shared =
        std::max(1.0, std::round(asked.length * samples_per_length(training.batches)));
    training.length_is_shared = shared < budget.samples;
    budget.samples = std::min(budget.samples, shared);
  } else if (asked.length == never) {
    // The workers' own lengths stand for it.
    budget.samples = never;
  }

  add_window(training, spec);
  training.samples_per_window = samples_per_window(training);

  training.discards_short_round = asked.discard_last_round.value_or(has_rounds(training));
  if (training.discards_short_round && !has_rounds(training)) {
    throw InputError(
        "last-round has no effect on rule {}, which has no rounds of windows: remove it",
        training.rule_info.name);
  }
}

bool has_rounds(const Training& training) {
  return training.rule->synchronous() && training.rule_info.takes_window;
}

double planned_samples(const Training& training) {
  const Budget& budget = training.budget;
  double quotas = std::isinf(budget.length) ? never : 0;
  for (int worker = 0; worker < training.workers(); ++worker) {
    quotas += static_cast<double>(training.batches.quota(worker, budget.length));
  }
  const double windows = std::min(budget.commits, budget.rounds * training.workers());
  return std::min({quotas, budget.samples, std::round(windows * training.samples_per_window),
                   samples_in_steps(training), samples_in_tokens(training)});
}

std::optional<double> share_done(const Training& training, const Progress& progress) {
  const Budget& budget = training.budget;
  const double samples = planned_samples(training);
  if (std::isinf(samples) && std::isinf(budget.seconds)) return std::nullopt;
  return std::min(1.0, std::max({static_cast<double>(progress.samples) / samples,
                                 static_cast<double>(progress.commits) / budget.commits,
                                 static_cast<double>(progress.rounds) / budget.rounds,
                                 progress.time / budget.seconds}));
}

}  // namespace parasol
