#include "data/datasets/batch_plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optimizers/random.hpp"

namespace parasol {
namespace {

struct Part {
  std::int64_t first = 0;
  std::int64_t size = 0;
};

/// The first workers take one more when `total` does not divide.
Part share(std::int64_t total, int worker, int workers) {
  const std::int64_t each = total / workers;
  const std::int64_t spare = total % workers;
  return {.first = worker * each + std::min<std::int64_t>(worker, spare),
          .size = each + (worker < spare ? 1 : 0)};
}

Part part_of(const BatchPlan& plan, int worker) {
  if (plan.partition == Partition::none) return {.first = 0, .size = plan.examples};
  if (worker >= plan.parts()) return {.first = 0, .size = plan.examples / plan.parts()};
  if (plan.boundaries.empty()) return share(plan.examples, worker, plan.parts());
  const auto first = plan.boundaries.begin() + worker;
  return {.first = first[0], .size = first[1] - first[0]};
}

/// From a place among all parts, one after another.
std::int64_t dealt(const BatchPlan& plan, const RandomStream& deal, std::int64_t place) {
  if (plan.partition == Partition::iid) return deal.permuted(place, plan.examples);
  return plan.partition == Partition::listed ? (*plan.listed)[static_cast<std::size_t>(place)]
                                             : place;
}

}  // namespace

void BatchPlan::set_shares(const std::vector<double>& shares) {
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  boundaries = {0};
  double so_far = 0;
  for (const double next : shares) {
    so_far += next;
    boundaries.push_back(std::llround(so_far / total * static_cast<double>(examples)));
  }
}

std::int64_t BatchPlan::quota(int worker, double length) const {
  if (std::isinf(length)) return unlimited;
  if (examples == 0) return std::llround(length);
  if (partition == Partition::none) {
    return share(std::llround(length * static_cast<double>(examples)), worker, workers).size;
  }
  return std::llround(length * static_cast<double>(part_of(*this, worker).size));
}

std::int64_t BatchPlan::examples_of(int worker) const {
  return examples == 0 ? 1 : part_of(*this, worker).size;
}

std::int64_t BatchPlan::example_at(int part, std::int64_t place) const {
  return dealt(*this, {seed, 0, Purpose::partition}, part_of(*this, part).first + place);
}

double BatchPlan::mean_batch(int worker) const {
  if (examples == 0 || partition == Partition::none) return static_cast<double>(batch_size);
  return static_cast<double>(examples_of(worker)) / static_cast<double>(steps_per_epoch(worker));
}

std::int64_t BatchPlan::steps_per_epoch(int part) const {
  const std::int64_t size = examples_of(part);
  const std::int64_t joined = joins_lone_example && size > 1 ? 1 : 0;
  return (size - joined + batch_size - 1) / batch_size;
}

std::int64_t BatchPlan::samples_in(int part, std::int64_t steps) const {
  if (examples == 0 || partition == Partition::none) return steps * batch_size;
  const std::int64_t per_epoch = steps_per_epoch(part);
  return steps / per_epoch * examples_of(part) + steps % per_epoch * batch_size;
}

std::int64_t BatchPlan::next_size(int worker, Cursor cursor) const {
  std::int64_t left = cursor.quota - cursor.position;
  if (examples > 0 && partition != Partition::none) {
    const std::int64_t part = part_of(*this, worker).size;
    left = std::min(left, part - cursor.position % part);
  }
  return joins_lone_example && left == batch_size + 1 ? left : std::min(batch_size, left);
}

std::vector<std::int64_t> BatchPlan::next_examples(int worker, Cursor cursor,
                                                   std::int64_t draw) const {
  if (examples == 0) return {};
  const Part part = part_of(*this, worker);
  RandomStream shuffles(seed, worker, Purpose::shuffle);
  if (clients > 0) shuffles = shuffles.branch(draw);
  const RandomStream deal(seed, 0, Purpose::partition);
  std::vector<std::int64_t> rows(static_cast<std::size_t>(next_size(worker, cursor)));
  std::int64_t position = cursor.position;
  for (auto& row : rows) {
    const RandomStream epoch = shuffles.branch(position / part.size);
    const std::int64_t size = worker < parts() ? part.size : examples;
    row = dealt(*this, deal, part.first + epoch.permuted(position % part.size, size));
    ++position;
  }
  return rows;
}

}  // namespace parasol
