// The operators that Parasol takes over, against forms of libtorch's own that it leaves alone.

#include <ATen/ops/arange.h>
#include <ATen/ops/max_pool2d_with_indices.h>

#include "experiments/models/kernels/fast_arithmetic.hpp"
#include "experiments/models/kernels/fast_pooling.hpp"
#include "experiments/models/kernels/fast_products.hpp"
#include "experiments/models/task/task.hpp"
#include "optimizers/runtime/maths_thread.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

Tensor wave(at::IntArrayRef sizes) {
  const Tensor steps = at::arange(c10::multiply_integers(sizes), at::kDouble);
  return steps.mul(any_between(1, 99) / 7.0).sin().to(at::kFloat).view(sizes);
}

}  // namespace

TEST_CASE("Max pooling with the channels last has libtorch's values, choices and gradient") {
  install_fast_pooling();
  check_property(100, [] {
    const int side = any_between(3, 9);
    // Whole numbers make ties, and sums that are exact.
    Tensor images = wave({any_between(1, 3), 4L * any_between(1, 6), side, any_between(3, 9)});
    images = images.mul(3).round();
    if (any_between(0, 3) == 0) images.view({-1})[any_between(0, 30)] = NAN;
    const std::vector<std::int64_t> window{any_between(1, 3), any_between(2, 3)};
    const std::vector<std::int64_t> stride{any_between(1, 3), any_between(1, 3)};
    const std::vector<std::int64_t> padding{0, any_between(0, 3) / 3};
    const Tensor ours = images.contiguous(at::MemoryFormat::ChannelsLast).set_requires_grad(true);
    const Tensor theirs = images.to(at::kDouble).set_requires_grad(true);
    const auto [values, places] = at::max_pool2d_with_indices(ours, window, stride, padding);
    const auto [expected, chosen] = at::max_pool2d_with_indices(theirs, window, stride, padding);
    RC_ASSERT(values.to(at::kDouble).allclose(expected, 0, 0, /*equal_nan=*/true));
    RC_ASSERT(places.equal(chosen));
    const Tensor gradients = wave(values.sizes()).mul(9).round();
    RC_ASSERT(gradients_of(values.mul(gradients).sum(), {ours})[0]
                  .to(at::kDouble)
                  .equal(gradients_of(expected.mul(gradients).sum(), {theirs})[0]));
  });
}

TEST_CASE("Arithmetic on vectors has the bits and the type that it has on a matrix of one row") {
  install_fast_arithmetic();
  const MathsScope scope;
  check_property(300, [] {
    const int size = any_between(0, 70);
    const auto vector = [](std::int64_t count) {
      const int step = any_between(0, 3) == 0 ? 2 : 1;
      const at::ScalarType type = std::array{at::kFloat, at::kDouble, at::kLong}[any_between(0, 2)];
      return wave({count * step}).to(at::kDouble).mul(9.1).to(type).slice(0, 0, count * step, step);
    };
    const Tensor left = vector(size);
    const Tensor row = left.unsqueeze(0);
    const auto agrees = [](const Tensor& found, const Tensor& expected) {
      return found.scalar_type() == expected.scalar_type() &&
             found.sizes() == expected[0].sizes() &&
             found.allclose(expected[0], 0, 0, /*equal_nan=*/true);
    };
    const auto check = [&](const auto& right) {
      const int alpha = any_between(1, 2);
      RC_ASSERT(agrees(left.add(right, alpha), row.add(right, alpha)));
      RC_ASSERT(agrees(left.sub(right, alpha), row.sub(right, alpha)));
      RC_ASSERT(agrees(left.mul(right), row.mul(right)));
      RC_ASSERT(agrees(left.div(right), row.div(right)));
    };
    check(vector(size));
    check(vector(1));
    check(vector(3)[2]);
    // The last two are beyond what float32 holds.
    for (const at::Scalar& number : std::vector<at::Scalar>{0, 3, 0.1, 16777217, 1e-50})
      check(number);
  });
}

TEST_CASE("A model's products agree with float64, whichever kernel takes them") {
  install_fast_products();
  check_property(60, [] {
    const int depth = any_between(0, 40);
    const int columns = any_between(1, 90);
    const Tensor left = wave({2, any_between(1, 30), depth});
    const Tensor right = any_between(0, 1) == 0 ? wave({2, depth, columns})
                                                : wave({2, columns, depth}).transpose(1, 2);
    const Tensor start = any_between(0, 1) == 0 ? wave({columns}) : wave({left.size(1), 1});
    const int beta = any_between(1, 2);
    const Tensor exact = left.to(at::kDouble).bmm(right.to(at::kDouble));
    const auto agrees = [](const Tensor& found, const Tensor& expected) {
      return found.sizes() == expected.sizes() && found.to(at::kDouble).allclose(expected, 0, 3e-5);
    };
    RC_ASSERT(agrees(left.bmm(right), exact));
    RC_ASSERT(agrees(left[1].mm(right[1]), exact[1]));
    RC_ASSERT(agrees(start.addmm(left[1], right[1], beta), exact[1].add(start, beta)));
  });
}

}  // namespace parasol::testing
