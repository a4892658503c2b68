#include "experiments/spec/lone_examples.hpp"

#include "experiments/spec/budget.hpp"
#include "experiments/spec/wrapped_objective.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

class RepeatingLoneExamples final : public WrappedObjective {
 public:
  using WrappedObjective::WrappedObjective;

  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override {
    if (batch.examples.size() != 1) return inner().gradient(weights, batch, gradient);
    Batch twice = batch;
    twice.examples.push_back(batch.examples.front());
    Score score = inner().gradient(weights, twice, gradient);
    if (score.labels) *score.labels /= 2;
    return score;
  }
};

bool has_batch_of_one(const BatchPlan& plan, double epochs) {
  const auto ends_in_one = [&](std::int64_t count) {
    return count != BatchPlan::unlimited && count % plan.batch_size == 1;
  };
  for (int worker = 0; worker < plan.workers; ++worker) {
    const std::int64_t quota = plan.quota(worker, epochs);
    const std::int64_t round = plan.partition == Partition::none ? quota : plan.quota(worker, 1);
    if ((quota >= round && ends_in_one(round)) ||
        (quota != BatchPlan::unlimited && ends_in_one(quota % round))) {
      return true;
    }
  }
  return false;
}

}  // namespace

void avoid_batches_of_one(Training& training, const RunSpec& spec) {
  BatchPlan& plan = training.batches;
  const std::string& cause = training.objective->info().needs_two_examples;
  if (cause.empty() || plan.examples == 0) return;
  if (spec.data.batch_size == 1)
    throw InputError("batch-size 1 gives a batch of one example, on which {}: raise it", cause);
  // Only where one would come, since it changes the mean batch, and so the run's schedules.
  plan.joins_lone_example =
      plan.clients > 0 || has_batch_of_one(plan, own_length(spec.budget, plan));
  training.objective = std::make_shared<RepeatingLoneExamples>(training.objective);
}

std::optional<std::string> warn_of_single_examples(const BatchPlan& plan) {
  if (!plan.joins_lone_example) return std::nullopt;
  int single = 0;
  for (int part = 0; part < plan.parts(); ++part) single += plan.examples_of(part) == 1 ? 1 : 0;
  if (single == 0) return std::nullopt;
  return fmt::format(
      "{} of {} parts are one example, which the model gets twice in a batch: batch norm learns "
      "little from that, unlike group or layer norm",
      single, plan.parts());
}

}  // namespace parasol
