// Stands in for libcuda.so.1 and libnvidia-ml.so.1. MOCK_GPUS lists the machine's GPUs, each
// as TOTAL_MB:HELD_BY_OTHERS_MB:PERCENT_ACTIVE:CAPABILITY.

#include <cstdint>
#include <cstdio>
#include <cstring>

#include "test/gpu/mock/machine.hpp"

using parasol::mock::visible_gpus;

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
extern "C" {

int cuInit(unsigned /*flags*/) { return visible_gpus().empty() ? 100 : 0; }

int cuDriverGetVersion(int* version) {
  const char* chosen = std::getenv("MOCK_DRIVER");
  *version = chosen != nullptr ? std::stoi(chosen) : 99'000;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(visible_gpus().size());
  return 0;
}

int cuDeviceGet(int* device, int number) {
  *device = number;
  return 0;
}

int cuDeviceGetName(char* name, int size, int device) {
  std::snprintf(name, static_cast<std::size_t>(size), "Mock %d", visible_gpus().at(device).slot);
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const int capability = visible_gpus().at(device).capability;
  *value = attribute == 75 ? capability / 10 : capability % 10;
  return 0;
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  *bytes = static_cast<std::size_t>(visible_gpus().at(device).total);
  return 0;
}

int cuDeviceGetUuid_v2(std::uint8_t* id, int device) {
  std::memset(id, 0xab, 16);
  id[15] = static_cast<std::uint8_t>(device);
  return 0;
}

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByUUID(const char* name, std::size_t* handle) {
  constexpr std::string_view start = "GPU-abababab-abab-abab-abab-ababababab";
  if (!std::string_view(name).starts_with(start)) return 6;
  *handle = std::stoul(name + start.size(), nullptr, 16);
  return 0;
}

int nvmlDeviceGetMemoryInfo(std::size_t handle, unsigned long long* total_free_used) {
  const auto gpu = visible_gpus().at(handle);
  total_free_used[1] = static_cast<unsigned long long>(gpu.total - gpu.others);
  return 0;
}

int nvmlDeviceGetUtilizationRates(std::size_t handle, unsigned* percent) {
  *percent = static_cast<unsigned>(visible_gpus().at(handle).active);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
