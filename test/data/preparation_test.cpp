#include <algorithm>
#include <set>

#include <ATen/ops/arange.h>

#include "data/datasets/augmentation.hpp"
#include "data/datasets/label_partitions.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

Tensor enlarged(const Tensor& images, std::int64_t scale) {
  return images.repeat_interleave(scale, -1).repeat_interleave(scale, -2);
}

/// Every pixel has a number of its own, from 1.
Split numbered_images(std::int64_t count, std::int64_t side, std::int64_t scale) {
  const Tensor x =
      at::arange(1, side * side + 1, at::kFloat).view({1, 1, side, side}).repeat({count, 1, 1, 1});
  return {.inputs = {{.name = "x", .origin = "", .values = x}},
          .targets = {{.name = "y", .origin = "", .values = enlarged(x, scale)}}};
}

}  // namespace

TEST_CASE("A target image is cropped and flipped with its input") {
  check_property(30, [] {
    const int side = any_between(3, 8);
    const int scale = any_between(1, 3);
    const int crop = any_between(1, side - 1);
    const Split split = numbered_images(5, side, scale);
    const Augmentation augmentation({.crop = crop, .pad = any_between(0, 2), .flip = true}, split);
    Examples batch = split.gather(consecutive(0, 5));
    augmentation.apply_at_random(batch, RandomStream(any_between(0, 99), 0, Purpose::augmentation));
    RC_ASSERT(batch.inputs[0].sizes().vec() == (Shape{5, 1, crop, crop}));
    RC_ASSERT(batch.targets[0].equal(enlarged(batch.inputs[0], scale)));
  });
}

TEST_CASE("Crops reach every place in both directions, and evaluation takes the centre") {
  const Split split{.inputs = numbered_images(300, 4, 1).inputs};
  const Augmentation augmentation({.crop = 2, .flip = true}, split);
  Examples batch = split.gather(consecutive(0, 300));
  Examples evaluated = batch;
  augmentation.apply_at_random(batch, RandomStream(0, 0, Purpose::augmentation));
  std::set<std::pair<int, int>> top_rows;
  for (const Tensor& image : batch.inputs[0].unbind()) {
    top_rows.emplace(image[0][0][0].item<int>(), image[0][0][1].item<int>());
  }
  std::set<std::pair<int, int>> expected;
  for (const int left : {1, 2, 3, 5, 6, 7, 9, 10, 11})
    expected.insert({{left, left + 1}, {left + 1, left}});
  CHECK(top_rows == expected);
  augmentation.apply_for_evaluation(evaluated);
  CHECK(evaluated.inputs[0].equal(split.inputs[0].values.slice(2, 1, 3).slice(3, 1, 3)));
}

TEST_CASE("Dirichlet parts hold each example once, with the distribution's variance") {
  constexpr int classes = 400;
  constexpr int each = 200;
  constexpr int workers = 5;
  std::vector<std::int64_t> labels = consecutive(0, std::int64_t{classes} * each);
  for (std::int64_t& label : labels) label %= classes;
  for (const double alpha : {0.1, 1.0, 10.0}) {
    BatchPlan plan{
        .examples = std::ssize(labels), .workers = workers, .batch_size = std::ssize(labels)};
    partition_by_dirichlet(plan, labels, alpha);
    std::vector<std::int64_t> all;
    double variance = 0;
    for (int worker = 0; worker < workers; ++worker) {
      std::vector<double> shares(classes);
      for (const std::int64_t example :
           plan.next_examples(worker, {.quota = plan.quota(worker, 1)})) {
        shares[static_cast<std::size_t>(example % classes)] += 1.0 / each;
        all.push_back(example);
      }
      for (const double share : shares) variance += std::pow(share - 0.2, 2) / (classes * workers);
    }
    std::ranges::sort(all);
    CHECK(all == consecutive(0, plan.examples));
    CHECK(variance == Approx(0.2 * 0.8 / (workers * alpha + 1)).epsilon(0.1));
  }
}

}  // namespace parasol::testing
