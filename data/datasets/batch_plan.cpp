#include "data/datasets/batch_plan.hpp"

#include <algorithm>
#include <cmath>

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

}  // namespace

std::int64_t BatchPlan::quota(int worker, double length) const {
  if (std::isinf(length)) return unlimited;
  if (examples == 0) return std::llround(length);
  if (partition == Partition::none) {
    return share(std::llround(length * static_cast<double>(examples)), worker, workers).size;
  }
  return std::llround(length * static_cast<double>(share(examples, worker, workers).size));
}

std::int64_t BatchPlan::next_size(int worker, Cursor cursor) const {
  const std::int64_t size = std::min(batch_size, cursor.quota - cursor.position);
  if (examples == 0 || partition == Partition::none) return size;
  const std::int64_t part = share(examples, worker, workers).size;
  return std::min(size, part - cursor.position % part);
}

std::vector<std::int64_t> BatchPlan::next_examples(int worker, Cursor cursor) const {
  if (examples == 0) return {};
  const Part part = partition == Partition::none ? Part{.first = 0, .size = examples}
                                                 : share(examples, worker, workers);
  const RandomStream shuffles(seed, worker, Purpose::shuffle);
  const RandomStream deal(seed, 0, Purpose::partition);
  std::vector<std::int64_t> rows(static_cast<std::size_t>(next_size(worker, cursor)));
  std::int64_t position = cursor.position;
  for (auto& row : rows) {
    const RandomStream epoch = shuffles.branch(position / part.size);
    row = part.first + epoch.permuted(position % part.size, part.size);
    if (partition == Partition::iid) row = deal.permuted(row, examples);
    ++position;
  }
  return rows;
}

}  // namespace parasol
