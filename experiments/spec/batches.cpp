#include "experiments/spec/batches.hpp"

#include <algorithm>

#include "data/datasets/label_partitions.hpp"
#include "experiments/spec/budget.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// It would otherwise end the run when it comes, perhaps after hours.
void check_no_batch_of_one(const ObjectiveInfo& info, const BatchPlan& plan, double epochs) {
  if (info.needs_two_examples.empty()) return;
  for (int worker = 0; worker < plan.parts(); ++worker) {
    const std::int64_t quota = plan.quota(worker, epochs);
    const std::int64_t round = plan.partition == Partition::none ? quota : plan.quota(worker, 1);
    const auto ends_in_one = [&](std::int64_t count) {
      return count != BatchPlan::unlimited && count % plan.batch_size == 1;
    };
    if (plan.batch_size == 1 || (quota >= round && ends_in_one(round)) ||
        (quota != BatchPlan::unlimited && ends_in_one(quota % round))) {
      throw InputError("worker {} would get a batch of one example, on which {}: change batch-size",
                       worker, info.needs_two_examples);
    }
  }
}

void partition(BatchPlan& plan, const Objective& objective, const DataSpec& data) {
  using Split = DataSpec::Split;
  if (data.partition == Split::contiguous) plan.partition = Partition::contiguous;
  if (data.partition == Split::none) plan.partition = Partition::none;
  if (data.partition != Split::label && data.partition != Split::dirichlet) return;
  const auto labels = objective.labels();
  if (std::ssize(labels) != plan.examples) {
    throw InputError("data.partition {} needs one class for each example: give iid or contiguous",
                     DataSpec::split_names.at(static_cast<std::size_t>(data.partition)));
  }
  if (data.partition == Split::label) return partition_by_label(plan, labels);
  partition_by_dirichlet(plan, labels, data.alpha);
}

BatchPlan make_batch_plan(const RunSpec& spec) {
  const Objective& objective = *spec.objective.object;
  const std::int64_t examples = objective.info().examples;
  BatchPlan plan{.examples = examples,
                 .workers = spec.workers,
                 .seed = spec.seed,
                 .clients = spec.population.clients};
  if (examples == 0) return plan;
  plan.batch_size = spec.data.batch_size * spec.data.accumulate;
  if (plan.parts() > examples) {
    throw InputError("{} workers cannot share {} training examples: use at most {} workers",
                     plan.parts(), examples, examples);
  }
  if (const auto& shares = spec.data.shares; !shares.empty()) {
    if (std::ssize(shares) != plan.parts()) {
      throw InputError("data.shares has {} numbers for {} workers: give one for each",
                       shares.size(), plan.parts());
    }
    plan.set_shares(shares);
  }
  partition(plan, objective, spec.data);
  const double length = own_length(spec.budget, plan);
  for (int worker = 0; worker < plan.parts(); ++worker) {
    if (plan.quota(worker, 1) == 0) {
      throw InputError("worker {} gets no example: raise its number in data.shares", worker);
    }
    if (plan.quota(worker, length) == 0) {
      throw InputError("worker {} gets no sample of so small a budget: raise it", worker);
    }
  }
  check_no_batch_of_one(objective.info(), plan, length);
  return plan;
}

}  // namespace

void add_batches(Training& training, const RunSpec& spec) {
  const BatchPlan& batches = training.batches = make_batch_plan(spec);
  double sum = 0;
  std::int64_t largest_part = 0;
  for (int worker = 0; worker < batches.parts(); ++worker) {
    sum += batches.mean_batch(worker);
    largest_part = std::max(largest_part, batches.examples_of(worker));
  }
  training.mean_batch = sum / batches.parts();
  if (spec.data.small_parts_take_full_time && spec.cluster.traces.empty())
    training.largest_batch = std::min(largest_part, batches.batch_size);
}

}  // namespace parasol
