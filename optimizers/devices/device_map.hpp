#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <c10/core/Device.h>

#include "optimizers/devices/gpus.hpp"

namespace parasol {

/// From now on CUDA is shown only the GPUs of the first run, so that no library can touch another.
/// That changes the environment and the GPUs' numbers, so only a program calls it, at its start.
void hide_unused_gpus();

/// While one exists, libtorch's flags for GPUs are those that a run needs. The last one puts them
/// back.
class DeviceScope {
 public:
  /// For a run on the CPU, it changes nothing.
  DeviceScope() = default;
  /// Throws InputError if another run in this process needs the opposite.
  explicit DeviceScope(bool deterministic);
  DeviceScope(DeviceScope&& other) noexcept : engaged_(std::exchange(other.engaged_, false)) {}
  ~DeviceScope();

 private:
  bool engaged_ = false;
};

/// Where a run's maths happens in this process.
struct DeviceMap {
  /// Empty for a run on the CPU.
  std::vector<GpuInfo> gpus{};
  /// A place in `gpus`; none for the host.
  std::optional<std::size_t> server_gpu{};
  bool deterministic = true;

  bool uses_gpus() const { return !gpus.empty(); }
  c10::Device gpu(std::size_t place) const;
  /// Round the GPUs in turn, so that any range of workers is spread evenly.
  c10::Device of_worker(int worker) const {
    return gpus.empty() ? c10::kCPU : gpu(static_cast<std::size_t>(worker) % gpus.size());
  }
  c10::Device of_server() const { return server_gpu ? gpu(*server_gpu) : c10::kCPU; }
  c10::Device of_evaluation() const { return server_gpu ? of_server() : of_worker(0); }

  /// Starts CUDA on these GPUs, if there are any. The process cannot fork afterwards.
  [[nodiscard]] DeviceScope start() const;
  /// The most bytes that libtorch has held on each GPU since start().
  std::vector<double> peak_bytes() const;
};

}  // namespace parasol
