#include "experiments/spec/batches.hpp"

#include <algorithm>

#include "data/datasets/dataset.hpp"
#include "data/datasets/label_partitions.hpp"
#include "data/datasets/uneven_parts.hpp"
#include "experiments/models/grouped_objective.hpp"
#include "experiments/spec/budget.hpp"
#include "experiments/spec/client_evaluation.hpp"
#include "experiments/spec/lone_examples.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

const char* owner_of_part(const BatchPlan& plan) { return plan.clients > 0 ? "client" : "worker"; }

void partition_by_client(BatchPlan& plan, const Objective& objective) {
  const auto* grouped = dynamic_cast<const GroupedObjective*>(&objective);
  const auto ids = grouped != nullptr ? grouped->clients_of("train") : std::vector<std::int64_t>();
  if (ids.empty()) {
    throw InputError(
        "data.partition natural needs data that name their clients: add --data.client-id, or give "
        "a Task a list of datasets");
  }
  if (const std::int64_t named = std::ranges::max(ids) + 1; named != plan.parts()) {
    throw InputError("the data name {} clients: give as many, and not {}", named, plan.parts());
  }
  assign_examples(plan, consecutive(0, plan.examples), std::vector<int>(ids.begin(), ids.end()));
}

void partition(BatchPlan& plan, const Objective& objective, const DataSpec& data) {
  const auto labels = [&] {
    auto all = objective.labels();
    if (std::ssize(all) == plan.examples) return all;
    throw InputError("data.partition {} needs one class for each example: give iid or contiguous",
                     DataSpec::split_names.at(static_cast<std::size_t>(data.partition)));
  };
  switch (data.partition) {
    case DataSpec::Split::iid:
      break;
    case DataSpec::Split::contiguous:
      plan.partition = Partition::contiguous;
      break;
    case DataSpec::Split::none:
      plan.partition = Partition::none;
      break;
    case DataSpec::Split::label:
      partition_by_label(plan, labels());
      break;
    case DataSpec::Split::dirichlet:
      partition_by_dirichlet(plan, labels(), data.alpha);
      break;
    case DataSpec::Split::shards:
      partition_by_shards(plan, labels(), data.shards_each);
      break;
    case DataSpec::Split::classes:
      partition_by_classes(plan, labels(), data.classes_each,
                           power_law_shares(plan.parts(), data.size_exponent));
      break;
    case DataSpec::Split::natural:
      partition_by_client(plan, objective);
      break;
  }
}

void size_parts(BatchPlan& plan, const DataSpec& data) {
  using enum DataSpec::Split;
  const bool takes_sizes =
      data.partition == iid || data.partition == contiguous || data.partition == label;
  const auto refuse = [&](const char* setting) {
    throw InputError("{} has no effect under data.partition {}: remove it", setting,
                     DataSpec::split_names.at(static_cast<std::size_t>(data.partition)));
  };
  if (!data.shares.empty()) {
    if (!takes_sizes) refuse("data.shares");
    if (data.size_exponent > 0)
      throw InputError("data.shares and data.size-exponent both give the sizes: remove one");
    if (std::ssize(data.shares) != plan.parts()) {
      throw InputError("data.shares has {} numbers for {} {}s: give one for each",
                       data.shares.size(), plan.parts(), owner_of_part(plan));
    }
    plan.set_shares(data.shares);
  } else if (data.size_exponent > 0 && data.partition != classes) {
    if (!takes_sizes) refuse("data.size-exponent");
    plan.boundaries =
        boundaries_for(power_law_shares(plan.parts(), data.size_exponent), plan.examples);
  }
}

BatchPlan make_batch_plan(const RunSpec& spec) {
  const Objective& objective = *spec.objective.object;
  const std::int64_t examples = objective.info().examples;
  BatchPlan plan{.examples = examples,
                 .workers = spec.workers,
                 .seed = spec.seed,
                 .clients = spec.population.clients};
  if (spec.robustness.faulty >= spec.workers)
    throw InputError("faulty counts among the {} workers: give fewer than that", spec.workers);
  if (examples == 0) return plan;
  // Or a class that only faulty workers hold could not be learnt.
  const bool is_cut = spec.data.partition != DataSpec::Split::none;
  const bool is_given =
      !spec.data.shares.empty() || spec.data.partition == DataSpec::Split::natural;
  if (plan.clients == 0 && is_cut && !is_given) plan.partless = spec.robustness.faulty;
  plan.batch_size = spec.data.batch_size * spec.data.accumulate;
  // Clients that all draw from the whole set may be any number.
  if (const int sharing = is_cut ? plan.parts() : plan.workers; sharing > examples) {
    throw InputError("{0} {1}s cannot share {2} training examples: use at most {2} {1}s", sharing,
                     is_cut ? owner_of_part(plan) : "worker", examples);
  }
  size_parts(plan, spec.data);
  partition(plan, objective, spec.data);
  const double length = own_length(spec.budget, plan);
  for (int part = 0; part < (is_cut ? plan.parts() : plan.workers); ++part) {
    if (plan.examples_of(part) == 0) {
      throw InputError("{} {} gets no example: raise its number in data.shares",
                       owner_of_part(plan), part);
    }
    if (plan.quota(part, length) == 0) {
      throw InputError("{} {} gets no sample of so small a budget: raise it", owner_of_part(plan),
                       part);
    }
  }
  return plan;
}

}  // namespace

void add_batches(Training& training, const RunSpec& spec) {
  const BatchPlan& batches = training.batches = make_batch_plan(spec);
  avoid_batches_of_one(training, spec);
  add_client_evaluation(training, spec);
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
