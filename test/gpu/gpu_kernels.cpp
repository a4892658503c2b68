// Runs every kernel on the first GPU and on the CPU. Elements must agree bit for bit, and
// sums to rounding. It is no Catch2 test, since only one of that library's versions can skip.

#include <cmath>
#include <functional>

#include <ATen/ops/arange.h>
#include <fmt/format.h>

#include "optimizers/devices/accelerator.hpp"
#include "optimizers/devices/device_map.hpp"
#include "optimizers/devices/own_stream.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/runtime/exceptions.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

struct Results {
  std::vector<Tensor> tensors{};
  std::vector<double> sums{};
  std::vector<std::uint32_t> hashes{};
};

using Case = std::function<Results(Tensor a, Tensor b, Tensor c)>;

Results of(const kernels::CentreUpdate& update) {
  return {
      {update.next}, {update.norm, update.distance, update.mean_factor}, {update.fingerprint.hash}};
}

Case optimizer_case(const std::string& name,
                    const std::map<std::string, Value, std::less<>>& given) {
  const OptimizerInfo& info = local_optimizer(name);
  const std::shared_ptr optimizer = info.make(Settings::defaults(info.settings, given));
  return [optimizer](Tensor a, Tensor b, Tensor c) {
    OptimizerState state;
    for (const Tensor& gradient : {b, c, b}) optimizer->step(a, gradient, 0.01, state);
    Results results{{a}};
    for (const auto& [key, moment] : state.moments) results.tensors.push_back(moment);
    return results;
  };
}

std::map<std::string, Case> all_cases() {
  using namespace kernels;
  return {
      {"difference",
       [](Tensor a, Tensor b, Tensor) { return Results{{scaled_difference(a, b, 0.3)}}; }},
      {"sum", [](Tensor a, Tensor b, Tensor) { return Results{{scaled_sum(a, b, 0.3)}}; }},
      {"elastic", [](Tensor a, Tensor b, Tensor) { return Results{{pull_towards(a, b, 0.3), a}}; }},
      {"measures",
       [](Tensor a, Tensor b, Tensor) {
         return Results{{}, {norm(a), distance(a, b)}, {fingerprint(a).hash}};
       }},
      {"float64",
       [](Tensor a, Tensor b, Tensor) {
         a = a.to(at::kDouble);
         b = b.to(at::kDouble);
         return Results{{scaled_sum(a, b, 0.3), scaled_difference(a, b, 0.3)},
                        {norm(a), distance(a, b)},
                        {fingerprint(a).hash}};
       }},
      {"not finite",
       [](Tensor a, Tensor b, Tensor) {
         b.narrow(0, b.numel() - 1, 1).fill_(INFINITY);
         return Results{{}, {}, {fingerprint(a).finite, fingerprint(b).finite}};
       }},
      {"commit", [](Tensor a, Tensor b, Tensor c) { return of(scaled_update({a, b, c}, 0.3)); }},
      {"adag", [](Tensor a, Tensor b, Tensor c) { return of(damped_update({a, b, c}, 0.1)); }},
      {"sgd", optimizer_case("sgd", {{"weight-decay", 0.1}})},
      {"momentum", optimizer_case("sgd", {{"momentum", 0.9}})},
      {"nesterov", optimizer_case("sgd", {{"momentum", 0.9}, {"nesterov", true}})},
      {"adam", optimizer_case("adam", {{"weight-decay", 0.1}})},
      {"adamw", optimizer_case("adamw", {})},
      {"adagrad", optimizer_case("adagrad", {})},
      {"rmsprop", optimizer_case("rmsprop", {})},
      {"rmsprop centered", optimizer_case("rmsprop", {{"centered", true}})},
      {"rmsprop momentum", optimizer_case("rmsprop", {{"momentum", 0.9}})},
      {"rmsprop both", optimizer_case("rmsprop", {{"centered", true}, {"momentum", 0.9}})}};
}

Results run_on(c10::Device device, const Case& work, std::int64_t size) {
  const OwnStream stream(device);
  const auto wave = [&](double frequency) {
    return moved_to(at::arange(1, size + 1, at::kDouble).mul(frequency).sin().to(at::kFloat),
                    device);
  };
  Results results = work(wave(0.7), wave(1.9), wave(2.3));
  for (Tensor& tensor : results.tensors) tensor = on_host(tensor);
  return results;
}

bool agree(const Results& a, const Results& b, double tolerance) {
  const auto close = [&](double x, double y) { return std::abs(x - y) <= tolerance * std::abs(y); };
  return std::ranges::equal(a.tensors, b.tensors, &Tensor::equal) &&
         std::ranges::equal(a.sums, b.sums, close) && a.hashes == b.hashes;
}

int check_kernels() {
  const GpuSurvey& survey = survey_gpus();
  if (survey.gpus.empty()) {
    fmt::print("skipped: {}\n", survey.absence);
    return 77;
  }
  load_accelerator();
  prepare_maths_thread();
  const DeviceMap map{.gpus = {survey.gpus.front()}};
  const DeviceScope scope = map.start();
  int checked = 0;
  int failed = 0;
  for (const auto& [name, work] : all_cases()) {
    // Less than a block, uneven blocks, and more elements than threads.
    for (const std::int64_t size : {1, 255, 257, 70'001, 600'011}) {
      const Results on_gpu = run_on(map.gpu(0), work, size);
      const bool right = agree(on_gpu, run_on(c10::kCPU, work, size), 1e-11);
      const bool repeats = agree(on_gpu, run_on(map.gpu(0), work, size), 0);
      ++checked;
      if (right && repeats) continue;
      ++failed;
      fmt::print("{} of {} elements {}\n", name, size, right ? "does not repeat" : "differs");
    }
  }
  fmt::print("{} of {} cases agree\n", checked - failed, checked);
  return failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace parasol

int main() {
  try {
    return parasol::check_kernels();
  } catch (...) {
    std::puts(parasol::describe_current_exception().c_str());
    return 1;
  }
}
