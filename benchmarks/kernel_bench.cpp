// The kernels on one core, each beside what bounds it: copying memory, or libtorch's own product.

#include <benchmark/benchmark.h>

#include <array>

#include <ATen/ops/mm.h>
#include <ATen/ops/rand.h>

#include "experiments/models/kernels/fast_products.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/products.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/runtime/block_cache.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

using Clock = std::chrono::steady_clock;

/// Of the thesis' net.
constexpr std::int64_t weights = 4'798'010;

struct Operands {
  Tensor a = at::rand({weights});
  Tensor b = at::rand({weights});
  Tensor c = at::rand({weights});
  OptimizerState state;
};

/// Taken in turn, as workers' replicas are, so that none is found in cache.
Operands& next_operands() {
  static std::array<Operands, 6> all;
  static std::size_t turn = 0;
  return all.at(turn++ % all.size());
}

template <class Work>
double seconds_of(Work work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Times `work` and `reference` in turn. `counter` is their ratio of speeds, where the first does
/// `amount` and the second `reference_amount`.
template <class Work, class Reference>
void add_case(const std::string& name, const char* unit, const char* counter, double amount,
              Work work, double reference_amount, Reference reference) {
  benchmark::RegisterBenchmark(
      name.c_str(),
      [=](benchmark::State& state) {
        for (int warm_up = 0; warm_up < 6; ++warm_up) work(next_operands());
        double own = 0;
        double other = 0;
        for ([[maybe_unused]] auto iteration : state) {
          const double seconds = seconds_of([&] { work(next_operands()); });
          state.SetIterationTime(seconds);
          own += seconds;
          other += seconds_of([&] { reference(next_operands()); });
          next_operands();
        }
        state.counters[unit] = 1e-9 * amount * static_cast<double>(state.iterations()) / own;
        state.counters[counter] = amount / own / (reference_amount / other);
      })
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

/// `sweeps` counts the arrays that it reads, and those that it writes.
template <class Work>
void add_pass(const std::string& name, int sweeps, Work work) {
  add_case(name, "GB/s", "of_copy", 4.0 * weights * sweeps, work, 4.0 * weights * 2,
           [](Operands& with) { kernels::copy(with.c, with.b); });
}

void add_optimizer(const std::string& name, int sweeps) {
  const OptimizerInfo& info = local_optimizer(name);
  const std::shared_ptr optimizer = info.make(Settings::defaults(info.settings));
  add_pass(name, sweeps,
           [=](Operands& with) { optimizer->step(with.a, with.b, 1e-6, with.state); });
}

/// The middle layer of the thesis' net, with a batch of 128.
void add_product(const std::string& name, std::array<std::int64_t, 3> sizes, bool turn_left,
                 bool turn_right) {
  const auto [rows, depth, columns] = sizes;
  const auto shaped = [](const Tensor& flat, std::int64_t height, std::int64_t width, bool turn) {
    const Tensor part = flat.narrow(0, 0, height * width);
    return turn ? part.view({width, height}).t() : part.view({height, width});
  };
  const auto factors = [=, rows = rows, depth = depth, columns = columns](const Operands& with) {
    return std::array{shaped(with.a, rows, depth, turn_left),
                      shaped(with.b, depth, columns, turn_right),
                      shaped(with.c, rows, columns, false)};
  };
  const auto ours = [=](Operands& with) {
    const auto [left, right, out] = factors(with);
    kernels::multiply(matrix_in(left), matrix_in(right), out.data_ptr<float>());
  };
  const auto theirs = [=](Operands& with) {
    auto [left, right, out] = factors(with);
    at::mm_out(out, left, right);
  };
  const auto operations = static_cast<double>(2 * rows * depth * columns);
  add_case(name, "GFLOP/s", "of_libtorch", operations, ours, operations, theirs);
}

void add_all() {
  using namespace kernels;
  add_pass("window difference", 3, [](Operands& with) { scaled_difference(with.a, with.b, 0.5); });
  add_pass("elastic commit", 4, [](Operands& with) { pull_towards(with.a, with.b, 1e-6); });
  add_pass("commit on the server", 4,
           [](Operands& with) { scaled_update({with.a, with.b, with.c}, 1); });
  add_pass("adag on the server", 4,
           [](Operands& with) { damped_update({with.a, with.b, with.c}, 1); });
  add_pass("norm", 1, [](Operands& with) { norm(with.a); });
  add_pass("distance", 2, [](Operands& with) { distance(with.a, with.b); });
  add_pass("fingerprint", 1, [](Operands& with) { fingerprint(with.a); });
  add_optimizer("sgd", 3);
  add_optimizer("adagrad", 5);
  add_optimizer("rmsprop", 5);
  add_optimizer("adam", 7);
  add_product("forward", {2000, 1000, 128}, false, false);
  add_product("input gradient", {1000, 2000, 128}, true, false);
  add_product("weight gradient", {2000, 128, 1000}, false, true);
}

}  // namespace
}  // namespace parasol

int main(int argc, char** argv) {
  parasol::install_block_cache();
  parasol::prepare_maths_thread();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  parasol::add_all();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
