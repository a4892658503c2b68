#include <mutex>
#include <numeric>

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/tensor.h>

#include "data/readers/idx.hpp"
#include "experiments/models/builtin/built_in.hpp"
#include "experiments/models/problems/problems.hpp"
#include "experiments/models/task/model.hpp"
#include "experiments/models/task/task_building.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("The MLP's backward pass agrees with autograd") {
  const Scratch scratch;
  const Dataset data = read_idx_folder(scratch.dataset(40));
  check_property(20, [&] {
    std::vector<std::int64_t> widths(static_cast<std::size_t>(any_between(0, 3)));
    for (auto& width : widths) width = any_between(1, 20);
    const BuiltIn model(fmt::format("mlp:{}", fmt::join(widths, ",")));
    const Settings settings({{"model.name", model.full_name()}});
    const auto task = std::make_shared<Task>(build_task(settings, data, nullptr, 1e9));
    RC_ASSERT(task->mlp.has_value());
    const Model mlp(task, {.seed = any_between(0, 99)});
    Batch batch;
    batch.examples.resize(static_cast<std::size_t>(any_between(1, 30)));
    for (auto& example : batch.examples) example = any_between(0, 39);
    const Tensor weights = mlp.initial_weights().add(0.01);
    Tensor gradient = weights.clone();
    const Score score = mlp.gradient(weights, batch, gradient);

    const Tensor leaf = weights.to(at::kDouble).set_requires_grad(true);
    const Tensor rows = at::tensor(batch.examples);
    const Tensor labels = data.train.targets[0].values.index_select(0, rows);
    Tensor x =
        data.train.inputs[0].values.flatten(1).index_select(0, rows).to(at::kDouble).div(255);
    widths.push_back(3);
    std::int64_t offset = 0;
    for (const std::int64_t width : widths) {
      const std::int64_t size = width * x.size(1);
      x = at::linear(offset == 0 ? x : x.relu(), leaf.narrow(0, offset, size).view({width, -1}),
                     leaf.narrow(0, offset + size, width));
      offset += size + width;
    }
    const Tensor loss = at::cross_entropy_loss(x, labels);
    loss.backward();

    RC_ASSERT(offset == weights.numel());
    RC_ASSERT(std::abs(score.loss - loss.item<double>()) < 1e-5);
    RC_ASSERT(score.accuracy == x.argmax(1).eq(labels).to(at::kDouble).mean().item<double>());
    RC_ASSERT(gradient.sub(leaf.grad()).abs().max().item<double>() < 1e-5);

    // Stepping during the backward pass must not show the layers below any new weight.
    const auto sgd =
        local_optimizer("sgd").make(Settings::defaults(local_optimizer("sgd").settings));
    Tensor fused = weights.clone();
    OptimizerState state;
    sgd->step(
        fused, [&](kernels::Consumer& step) { mlp.gradient_in_pieces(fused, batch)(step); }, 1,
        state);
    RC_ASSERT(fused.equal(weights.sub(gradient)));

    // Rounding may switch a unit on or off, so the error is judged as a whole.
    const Score rounded =
        Model(task, {.precision = Precision::bf16}).gradient(weights, batch, gradient);
    RC_ASSERT(std::abs(rounded.loss - loss.item<double>()) < 0.02);
    RC_ASSERT(gradient.sub(leaf.grad()).norm().item<double>() <
              0.2 * leaf.grad().norm().item<double>());
  });
}

TEST_CASE("An ensemble of MLPs is scored by its members' mean probabilities") {
  const Scratch scratch;
  const Dataset data = read_idx_folder(scratch.dataset(40));
  const Settings settings({{"model.name", std::string("mlp:")}});
  const auto task = std::make_shared<Task>(build_task(settings, data, nullptr, 1e9));
  const std::vector members{task->initial_weights(1).mul(5), task->initial_weights(2).mul(5)};
  const Tensor x = data.test.inputs[0].values.flatten(1).div(255);
  const auto chances = [&](const Tensor& weights) {
    return at::linear(x, weights.slice(0, 0, -3).view({3, -1}), weights.slice(0, -3)).softmax(1);
  };
  const Tensor mean = chances(members[0]).add(chances(members[1])).div(2);
  const Tensor labels = data.test.targets[0].values;
  const auto found = Model(task, {}).evaluate_model({.weights = members[0], .members = members});
  CHECK(found[0] == Approx(at::cross_entropy_loss(mean.log(), labels).item<double>()));
  CHECK(found[1] == Approx(mean.argmax(1).eq(labels).sum().item<double>() / 40));
}

TEST_CASE("Each test function's gradient matches central differences") {
  for (const char* name : {"beale", "quadratic", "rosenbrock", "tridiagonal:1", "tridiagonal:7"}) {
    const TestFunction function = built_in_problem(name);
    CAPTURE(name);
    check_property(20, [&] {
      std::vector<double> point(static_cast<std::size_t>(function.dimension));
      for (double& coordinate : point) coordinate = any_between(-200, 200) / 100.0;
      auto gradient = point;
      auto unused = point;
      function.value(point, gradient);
      for (std::size_t i = 0; i < point.size(); ++i) {
        auto above = point;
        auto below = point;
        above[i] += 1e-6;
        below[i] -= 1e-6;
        const double slope = (function.value(above, unused) - function.value(below, unused)) / 2e-6;
        RC_ASSERT(std::abs(slope - gradient[i]) < 1e-5);
      }
    });
  }
}

TEST_CASE("With 1003 examples and 4 workers, each is trained on once per epoch in a new order") {
  const Scratch scratch;
  using ShardCommand = std::vector<std::int64_t>;
  const auto epochs_of = [&](const std::string& seed) {
    std::mutex mutex;
    std::map<std::pair<int, std::int64_t>, ShardCommand> batches;
    train({{"data.name", scratch.dataset(1003)},
           {"batch-size", "32"},
           {"epochs", "2"},
           {"retire", "true"},
           {"seed", seed}},
          scratch / "run.h5", [&](Training& training) {
            spy_on_gradients(training, [&](const Batch& batch) {
              const std::scoped_lock lock(mutex);
              auto& seen = batches[{batch.worker, batch.step}];
              seen.insert(seen.end(), batch.examples.begin(), batch.examples.end());
            });
          });
    // A part of 250 or 251 examples is 8 batches.
    std::vector<ShardCommand> epochs(2);
    for (const auto& [key, examples] : batches) {
      ShardCommand& epoch = epochs.at(static_cast<std::size_t>(key.second / 8));
      epoch.insert(epoch.end(), examples.begin(), examples.end());
    }
    return epochs;
  };
  const auto epochs = epochs_of("1");
  ShardCommand all(1003);
  std::iota(all.begin(), all.end(), 0);
  CHECK(std::ranges::is_permutation(epochs[0], all));
  CHECK(std::ranges::is_permutation(epochs[1], all));
  CHECK(epochs[0] != epochs[1]);
  CHECK(epochs == epochs_of("1"));
  CHECK(epochs != epochs_of("2"));
}

}  // namespace parasol::testing
