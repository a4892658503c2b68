#include "data/datasets/batch_plan.hpp"

#include <algorithm>
#include <numeric>

#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

using Indices = std::vector<std::int64_t>;

Indices stream(const BatchPlan& plan, int worker, double epochs) {
  Indices all;
  for (Cursor cursor{.quota = plan.quota(worker, epochs)}; !cursor.exhausted();
       cursor.position = std::ssize(all)) {
    const auto batch = plan.next_examples(worker, cursor);
    all.insert(all.end(), batch.begin(), batch.end());
  }
  return all;
}

Indices sorted(Indices indices) {
  std::ranges::sort(indices);
  return indices;
}

Indices count_to(std::int64_t size) {
  Indices all(static_cast<std::size_t>(size));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

TEST_CASE("In each epoch the parts cover every example once") {
  check_property(60, [](bool iid) {
    const int examples = any_between(1, 400);
    const BatchPlan plan{.examples = examples,
                         .workers = any_between(1, std::min(examples, 9)),
                         .batch_size = any_between(1, 50),
                         .partition = iid ? Partition::iid : Partition::contiguous,
                         .seed = any_between(0, 99)};
    Indices first;
    Indices second;
    for (int worker = 0; worker < plan.workers; ++worker) {
      const Indices own = stream(plan, worker, 2);
      const auto middle = own.begin() + std::ssize(own) / 2;
      RC_ASSERT(sorted({own.begin(), middle}) == sorted({middle, own.end()}));
      first.insert(first.end(), own.begin(), middle);
      second.insert(second.end(), middle, own.end());
    }
    RC_ASSERT(sorted(first) == count_to(examples));
    RC_ASSERT(sorted(second) == count_to(examples));
  });
}

TEST_CASE("Contiguous parts are in file order and iid ones are not") {
  BatchPlan plan{
      .examples = 103, .workers = 4, .batch_size = 8, .partition = Partition::contiguous};
  CHECK(sorted(stream(plan, 0, 1)) == count_to(26));
  plan.partition = Partition::iid;
  CHECK(sorted(stream(plan, 0, 1)).back() > 75);
}

TEST_CASE("Without a partition each worker takes its share from its own shuffles of everything") {
  const BatchPlan plan{
      .examples = 101, .workers = 3, .batch_size = 8, .partition = Partition::none};
  CHECK(plan.quota(0, 4) == 135);
  CHECK(plan.quota(2, 4) == 134);
  const Indices own = stream(plan, 0, 4);
  CHECK(sorted({own.begin(), own.begin() + 101}) == count_to(101));
  CHECK(own != stream(plan, 1, 4));
  CHECK(plan.next_size(0, {.position = 96, .quota = 135}) == 8);
}

}  // namespace parasol::testing
