// What a model declares about itself, against counts by hand.

#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>

#include "experiments/models/task/model.hpp"
#include "experiments/models/task/task_building.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

Dataset dataset_of(const Tensor& x, const Tensor& y) {
  Split split{.inputs = {{.name = "x", .origin = "x", .values = x}},
              .targets = {{.name = "y", .origin = "y", .values = y}}};
  split.inputs.front().measure();
  split.targets.front().measure();
  return {.train = split, .test = split};
}

Dataset images() { return dataset_of(at::ones({10, 3, 8, 8}), at::arange(10).remainder(2)); }

Dataset tokens() {
  const Tensor rows = at::arange(60).remainder(5).view({10, 6});
  return dataset_of(rows, rows);
}

Model built_in(const std::string& name, const Dataset& data, Model::Options options = {}) {
  const Settings settings({{"model.name", name}});
  return {std::make_shared<Task>(build_task(settings, data, nullptr, 1e9)), std::move(options)};
}

}  // namespace

TEST_CASE("A model's pass is counted in multiply-adds") {
  const auto count = [](const std::string& name, const Dataset& data) {
    return Approx(built_in(name, data).info().operations_per_pass).epsilon(0.05);
  };
  CHECK(192 * 50 + 50 * 2 == count("mlp:50", images()));
  CHECK(64 * 27 * 8 + 128 * 10 + 10 * 2 == count("cnn:8,10", images()));
  CHECK(6 * (4 * 32 * (32 + 8) + 32 * 5) == count("lstm:32,1,8", tokens()));
  CHECK(6 * (12 * 16 * 16 + 2 * 6 * 16 + 16 * 5) == count("transformer:16,1,2", tokens()));
}

TEST_CASE("An evaluation is counted in passes") {
  CHECK(built_in("mlp:4", images()).info().evaluation_passes == 10);
  CHECK(built_in("mlp:4", images(), {.evaluate_training_set = true}).info().evaluation_passes ==
        10 + 10 + 3 * 10);
  CHECK(built_in("resnet20:2", images()).info().evaluation_passes == 10 + 10);
}

TEST_CASE("A step reports the labels that it counted") {
  const Tensor rows = at::arange(60).remainder(5).view({10, 6});
  const Model model = built_in("lstm:4,1,4", dataset_of(rows, rows.masked_fill(rows.eq(0), -100)));
  Tensor gradient = model.initial_weights();
  CHECK(model.gradient(model.initial_weights(), {.examples = {0, 1}}, gradient).labels == 9);
}

TEST_CASE("Weights that a batch may leave out are declared") {
  const auto unused_in = [](const std::string& body) {
    ModelSpec spec{.kind = "Branching", .source = "def forward(self, x):\n" + body + "\n"};
    for (const char* name : {"a", "b", "c"}) {
      spec.weights.push_back({.name = name, .shape = {2}});
    }
    const Tensor one = at::ones({2}).set_requires_grad(true);
    const Network::Values values{.weights = {one, one.mul(2).detach().requires_grad_(),
                                             one.mul(3).detach().requires_grad_()},
                                 .buffers = {}};
    const ModelFile file{
        .network = std::make_shared<Network>(Network(spec).archive({values}, nullptr, "{}")),
        .hash = ""};
    const Settings settings({{"model.name", std::string("branching.pt")}});
    const Dataset data = dataset_of(at::ones({10, 2}), at::arange(10).remainder(2));
    return build_task(settings, data, &file, 1e9).maybe_unused;
  };
  using Places = std::vector<std::size_t>;
  CHECK(unused_in("  return x * self.a + self.b + self.c").empty());
  CHECK(unused_in("  return x * self.a + self.c") == Places{1});
  CHECK(unused_in(R"(
  y, z = x * self.a, x * self.b
  if bool(x.sum() > 0):
    y = y + z
  return y + self.c)") == Places{1});
  CHECK(unused_in(R"(
  if bool(x.sum() > 0):
    return x * self.a + self.c
  return x * self.b + self.c)") == (Places{0, 1}));
}

}  // namespace parasol::testing
