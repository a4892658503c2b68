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
  if (plan.boundaries.empty()) return share(plan.examples, worker, plan.parts());
  const auto first = plan.boundaries.begin() + worker;
  return {.first = first[0], .size = first[1] - first[0]};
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

double BatchPlan::mean_batch(int worker) const {
  if (examples == 0 || partition == Partition::none) return static_cast<double>(batch_size);
  const auto part = static_cast<double>(examples_of(worker));
  return part / std::ceil(part / static_cast<double>(batch_size));
}

std::int64_t BatchPlan::steps_per_epoch(int part) const {
  return (examples_of(part) + batch_size - 1) / batch_size;
}

std::int64_t BatchPlan::next_size(int worker, Cursor cursor) const {
  const std::int64_t size = std::min(batch_size, cursor.quota - cursor.position);
  if (examples == 0 || partition == Partition::none) return size;
  const std::int64_t part = part_of(*this, worker).size;
  return std::min(size, part - cursor.position % part);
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
    row = part.first + epoch.permuted(position % part.size, part.size);
    if (partition == Partition::iid) row = deal.permuted(row, examples);
    if (partition == Partition::listed) row = (*listed)[static_cast<std::size_t>(row)];
    ++position;
  }
  return rows;
}

}  // namespace parasol
