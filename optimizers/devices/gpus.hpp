#pragma once

#include <optional>
#include <string>
#include <vector>

namespace parasol {

struct GpuInfo {
  /// The N of cuda:N, which counts within CUDA_VISIBLE_DEVICES.
  int number = 0;
  std::string name;
  /// Such as 90 for sm_90.
  int capability = 0;
  double total_bytes = 0;
  /// These two come from the driver's management library, which may be missing.
  std::optional<double> free_bytes{};
  std::optional<int> percent_active{};
  /// Its entry in CUDA_VISIBLE_DEVICES.
  std::string selector{};

  /// Whether others keep it active most of the time, or hold over half of its memory.
  bool busy() const;
};

struct GpuSurvey {
  std::vector<GpuInfo> gpus;
  /// If there are none: why.
  std::string absence{};
  /// The latest major version that the driver supports.
  int cuda_version = 0;
};

/// Asks the driver once, from a child process, so that this one may still fork and touches no GPU.
const GpuSurvey& survey_gpus();

}  // namespace parasol
