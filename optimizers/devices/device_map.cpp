#include "optimizers/devices/device_map.hpp"

#include <array>
#include <cstdlib>
#include <mutex>

#include <ATen/Context.h>
#include <fmt/ranges.h>

#include "optimizers/devices/accelerator.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

bool hides_gpus = false;

constexpr std::array float32_operators{at::Float32Op::MATMUL, at::Float32Op::CONV,
                                       at::Float32Op::RNN};

struct GpuFlags {
  bool deterministic = false;
  bool warn_only = false;
  bool fill_memory = false;
  bool deterministic_cudnn = false;
  bool benchmark_cudnn = false;
  bool use_cudnn = true;
  /// It gives NaN at some lengths in bfloat16, which would pass for a rule's divergence.
  bool cudnn_attention = false;
  /// For each of float32_operators. TF32 rounds to ten bits of mantissa.
  std::array<at::Float32Precision, 3> precisions{
      at::Float32Precision::IEEE, at::Float32Precision::IEEE, at::Float32Precision::IEEE};

  static GpuFlags current() {
    const at::Context& libtorch = at::globalContext();
    GpuFlags flags{libtorch.deterministicAlgorithms(),
                   libtorch.deterministicAlgorithmsWarnOnly(),
                   libtorch.deterministicFillUninitializedMemory(),
                   libtorch.deterministicCuDNN(),
                   libtorch.benchmarkCuDNN(),
                   libtorch.userEnabledCuDNN(),
                   libtorch.userEnabledCuDNNSDP()};
    for (std::size_t i = 0; i < float32_operators.size(); ++i) {
      flags.precisions.at(i) =
          libtorch.float32Precision(at::Float32Backend::CUDA, float32_operators.at(i));
    }
    return flags;
  }

  void apply() const {
    at::Context& libtorch = at::globalContext();
    libtorch.setDeterministicAlgorithms(deterministic, warn_only);
    libtorch.setDeterministicFillUninitializedMemory(fill_memory);
    libtorch.setDeterministicCuDNN(deterministic_cudnn);
    libtorch.setBenchmarkCuDNN(benchmark_cudnn);
    libtorch.setUserEnabledCuDNN(use_cudnn);
    libtorch.setSDPUseCuDNN(cudnn_attention);
    for (std::size_t i = 0; i < float32_operators.size(); ++i) {
      libtorch.setFloat32Precision(at::Float32Backend::CUDA, float32_operators.at(i),
                                   precisions.at(i));
    }
  }
};

std::mutex flags_mutex;
int device_scopes = 0;
GpuFlags original_flags;

void hide_other_gpus(const std::vector<GpuInfo>& gpus) {
  std::vector<std::string> selectors;
  selectors.reserve(gpus.size());
  for (const GpuInfo& gpu : gpus) selectors.push_back(gpu.selector);
  const std::string wanted = fmt::format("{}", fmt::join(selectors, ","));
  static const std::string shown = wanted;
  if (wanted != shown) {
    throw InputError(
        "CUDA has started on other GPUs in this process: give its runs the same devices");
  }
  setenv("CUDA_VISIBLE_DEVICES", shown.c_str(), /*replace=*/1);
}

}  // namespace

void hide_unused_gpus() { hides_gpus = true; }

DeviceScope::DeviceScope(bool deterministic) : engaged_(true) {
  const std::scoped_lock lock(flags_mutex);
  if (device_scopes == 0) {
    original_flags = GpuFlags::current();
    GpuFlags{.deterministic = deterministic, .deterministic_cudnn = deterministic}.apply();
  } else if (at::globalContext().deterministicAlgorithms() != deterministic) {
    throw InputError("runs that share a process and use GPUs at once must agree on deterministic");
  }
  ++device_scopes;
}

DeviceScope::~DeviceScope() {
  if (!engaged_) return;
  const std::scoped_lock lock(flags_mutex);
  if (--device_scopes == 0) original_flags.apply();
}

c10::Device DeviceMap::gpu(std::size_t place) const {
  const int index = hides_gpus ? static_cast<int>(place) : gpus.at(place).number;
  return {accelerator().type(), static_cast<c10::DeviceIndex>(index)};
}

DeviceScope DeviceMap::start() const {
  if (!uses_gpus()) return {};
  if (hides_gpus) {
    hide_other_gpus(gpus);
    // cuBLAS repeats only with a fixed workspace, and reads this once.
    if (deterministic) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  }
  DeviceScope scope(deterministic);
  at::globalContext().lazyInitDevice(accelerator().type());
  for (std::size_t place = 0; place < gpus.size(); ++place) accelerator().reset_peak(gpu(place));
  return scope;
}

std::vector<double> DeviceMap::peak_bytes() const {
  std::vector<double> peaks;
  peaks.reserve(gpus.size());
  for (std::size_t place = 0; place < gpus.size(); ++place) {
    peaks.push_back(accelerator().memory(gpu(place)).peak);
  }
  return peaks;
}

}  // namespace parasol
