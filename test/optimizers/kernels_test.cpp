#include <ATen/ops/arange.h>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/local/stepped.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

Tensor wave(std::int64_t size, double frequency, at::ScalarType type) {
  return at::arange(1, size + 1, at::kDouble).mul(frequency).sin().to(type);
}

}  // namespace

TEST_CASE("Flat kernels agree with libtorch at every length") {
  check_property(60, [](bool single) {
    const auto type = single ? at::kFloat : at::kDouble;
    const int size = any_between(1, 200);
    const Tensor a = wave(size, 0.7, type);
    const Tensor b = wave(size, 1.9, type);
    RC_ASSERT(kernels::scaled_difference(a, b, 0.3).equal(a.sub(b).mul(0.3)));
    RC_ASSERT(kernels::scaled_sum(a, b, 0.3).equal(a.add(b.mul(0.3))));
    RC_ASSERT(std::abs(kernels::norm(a) - a.to(at::kDouble).norm().item<double>()) < 1e-12);
    RC_ASSERT(std::abs(kernels::distance(a, b) - a.sub(b).to(at::kDouble).norm().item<double>()) <
              1e-12);
  });
}

TEST_CASE("A commit's one pass agrees with libtorch, and has the bits of the separate passes") {
  check_property(60, [](bool single) {
    const auto type = single ? at::kFloat : at::kDouble;
    const int size = any_between(1, 200);
    const kernels::CommitParts parts{wave(size, 0.7, type), wave(size, 1.9, type),
                                     wave(size, 2.3, type)};
    const Tensor damping = parts.centre.sub(parts.served).square().div(0.2).add(1).reciprocal();
    const auto scaled = kernels::scaled_update(parts, 0.3);
    const auto damped = kernels::damped_update(parts, 0.2);
    RC_ASSERT(scaled.next.equal(parts.centre.add(parts.delta.mul(0.3))));
    RC_ASSERT(damped.next.allclose(parts.centre.add(parts.delta.mul(damping)), 0, 1e-6));
    RC_ASSERT(std::abs(damped.mean_factor - damping.mean().item<double>()) < 1e-6);
    for (const auto& update : {scaled, damped}) {
      RC_ASSERT(update.norm == kernels::norm(parts.delta));
      RC_ASSERT(update.distance == kernels::distance(parts.served, parts.centre));
      RC_ASSERT(update.fingerprint.hash == kernels::fingerprint(update.next).hash);
    }
    Tensor replica = parts.served.clone();
    const Tensor move = kernels::pull_towards(replica, parts.centre, 0.3);
    RC_ASSERT(move.equal(parts.served.sub(parts.centre).mul(0.3)));
    RC_ASSERT(replica.equal(parts.served.sub(move)));
  });
}

TEST_CASE("A step that is taken piece by piece has the bits of a whole one") {
  for (const OptimizerInfo& info : local_optimizers()) {
    CAPTURE(info.name);
    const auto optimizer = info.make(Settings::defaults(info.settings));
    Tensor whole = wave(40'001, 0.7, at::kFloat);
    Tensor pieces = whole.clone();
    std::array<OptimizerState, 2> states;
    for (int step = 1; step <= 3; ++step) {
      const Tensor gradient = wave(whole.numel(), step, at::kFloat);
      optimizer->step(whole, gradient, 0.01, states[0]);
      pieces = stepped(*optimizer, pieces, gradient, 0.01, states[1]);
    }
    CHECK(pieces.equal(whole));
  }
}

TEST_CASE("A kernel refuses tensors that do not match") {
  const Tensor a = wave(8, 1, at::kFloat);
  CHECK_THROWS(kernels::scaled_sum(a, wave(7, 1, at::kFloat), 1));
  CHECK_THROWS(kernels::scaled_sum(a, wave(8, 1, at::kDouble), 1));
  CHECK_THROWS(kernels::scaled_sum(a, wave(16, 1, at::kFloat).slice(0, 0, 16, 2), 1));
}

TEST_CASE("A fingerprint notices any one changed or non-finite weight") {
  check_property(40, [] {
    const int size = any_between(1, 10'000);
    const Tensor weights = wave(size, 0.7, at::kFloat);
    const auto before = kernels::fingerprint(weights);
    float& weight = weights.data_ptr<float>()[any_between(0, size - 1)];
    weight = std::nextafter(weight, 2.0F);
    RC_ASSERT(kernels::fingerprint(weights).hash != before.hash);
    weight = std::numeric_limits<float>::max();
    RC_ASSERT(before.finite && kernels::fingerprint(weights).finite);
    weight = any_between(0, 1) == 0 ? -std::numeric_limits<float>::infinity() : std::nanf("");
    RC_ASSERT(!kernels::fingerprint(weights).finite);
  });
}

TEST_CASE("Every optimizer's float32 kernel follows its float64 one, and spares the gradient") {
  for (const OptimizerInfo& info : local_optimizers()) {
    CAPTURE(info.name);
    const auto optimizer = info.make(Settings::defaults(info.settings));
    std::vector<Tensor> results;
    for (const auto type : {at::kFloat, at::kDouble}) {
      Tensor weights = wave(101, 0.7, type);
      OptimizerState state;
      for (int step = 1; step <= 20; ++step) {
        const Tensor gradient = wave(101, step, type);
        optimizer->step(weights, gradient, 0.01, state);
        CHECK(gradient.equal(wave(101, step, type)));
      }
      results.push_back(weights.to(at::kDouble));
    }
    CHECK(results[0].sub(results[1]).abs().max().item<double>() < 1e-5);
    CHECK(results[1].sub(wave(101, 0.7, at::kDouble)).abs().max().item<double>() > 1e-3);
  }
}

TEST_CASE("Maths threads flush denormals") {
  const Tensor tiny = wave(64, 1, at::kFloat).mul(1e-30);
  CHECK(kernels::scaled_difference(tiny.abs(), tiny.abs().neg(), 1e-10)
            .view(at::kInt)
            .max()
            .item<int>() == 0);
}

}  // namespace parasol::testing
