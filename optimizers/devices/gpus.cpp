// The driver's two libraries are opened by name, so that building needs none of their headers.

#include "optimizers/devices/gpus.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>

#include <fmt/ranges.h>

#include "optimizers/runtime/child_process.hpp"
#include "optimizers/runtime/environment.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr int no_library = -1;
constexpr int no_answer = -2;
/// From CUDA's driver interface.
constexpr int no_device = 100;
constexpr int capability_major = 75;
constexpr int capability_minor = 76;
/// A GPU that has fallen off its bus can keep the driver from ever answering.
constexpr unsigned patience_seconds = 60;

/// Plain bytes, which the child leaves in memory that it shares.
struct Findings {
  struct Gpu {
    std::array<char, 128> name{};
    int major = 0;
    int minor = 0;
    std::size_t total = 0;
    double free = -1;
    int active = -1;
  };

  int status = no_answer;
  int version = 0;
  int count = 0;
  std::array<Gpu, 64> gpus{};
};

class DriverLibrary {
 public:
  explicit DriverLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW)) {}

  /// Zero is success.
  template <class... Arguments>
  int operator()(const char* function, Arguments... arguments) const {
    void* entry = handle_ == nullptr ? nullptr : dlsym(handle_, function);
    if (entry == nullptr) return no_library;
    return reinterpret_cast<int (*)(Arguments...)>(entry)(arguments...);
  }

 private:
  void* handle_;
};

void measure_use(const DriverLibrary& management, std::array<std::uint8_t, 16> id,
                 Findings::Gpu& gpu) {
  const auto digits = [&](int first, int end) {
    return fmt::format("{:02x}", fmt::join(id.begin() + first, id.begin() + end, ""));
  };
  const std::string name = fmt::format("{}-{}-{}-{}-{}", digits(0, 4), digits(4, 6), digits(6, 8),
                                       digits(8, 10), digits(10, 16));
  void* handle = nullptr;
  if (management("nvmlDeviceGetHandleByUUID", ("GPU-" + name).c_str(), &handle) != 0 &&
      management("nvmlDeviceGetHandleByUUID", ("MIG-" + name).c_str(), &handle) != 0) {
    return;
  }
  std::array<unsigned long long, 3> total_free_used{};
  if (management("nvmlDeviceGetMemoryInfo", handle, total_free_used.data()) == 0) {
    gpu.free = static_cast<double>(total_free_used[1]);
  }
  std::array<unsigned, 2> compute_and_memory{};
  if (management("nvmlDeviceGetUtilizationRates", handle, compute_and_memory.data()) == 0) {
    gpu.active = static_cast<int>(compute_and_memory[0]);
  }
}

/// None of these calls makes a context on a GPU.
int ask_driver(Findings& found) {
  const DriverLibrary driver("libcuda.so.1");
  if (const int status = driver("cuInit", 0U); status != 0) return status;
  if (const int status = driver("cuDeviceGetCount", &found.count); status != 0) return status;
  found.count = std::min(found.count, static_cast<int>(found.gpus.size()));
  driver("cuDriverGetVersion", &found.version);
  const DriverLibrary management("libnvidia-ml.so.1");
  const bool managed = management("nvmlInit_v2") == 0;
  for (int number = 0; number < found.count; ++number) {
    Findings::Gpu& gpu = found.gpus.at(static_cast<std::size_t>(number));
    int device = 0;
    if (const int status = driver("cuDeviceGet", &device, number); status != 0) return status;
    driver("cuDeviceGetName", gpu.name.data(), static_cast<int>(gpu.name.size() - 1), device);
    driver("cuDeviceGetAttribute", &gpu.major, capability_major, device);
    driver("cuDeviceGetAttribute", &gpu.minor, capability_minor, device);
    driver("cuDeviceTotalMem_v2", &gpu.total, device);
    std::array<std::uint8_t, 16> id{};
    if (managed && driver("cuDeviceGetUuid_v2", id.data(), device) == 0) {
      measure_use(management, id, gpu);
    }
  }
  return 0;
}

Findings ask_in_child() {
  const auto found = share_with_children<Findings>();
  const pid_t child = fork_dependent("the search for GPUs");
  if (child == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(patience_seconds);
    found->status = ask_driver(*found);
    _exit(0);
  }
  wait_for_child(child);
  return *found;
}

std::string absence_of(int status) {
  if (status == no_library) return "no NVIDIA driver is installed (libcuda.so.1 is not found)";
  if (status == no_answer) return "the NVIDIA driver gave no answer (try nvidia-smi)";
  if (status != 0 && status != no_device) {
    return fmt::format("the NVIDIA driver failed with CUDA error {} (try nvidia-smi)", status);
  }
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return fmt::format("the driver shows none under CUDA_VISIBLE_DEVICES={:?}",
                       std::string_view(visible));
  }
  return "the NVIDIA driver finds none";
}

GpuSurvey make_survey() {
  const Findings found = ask_in_child();
  if (found.status != 0 || found.count == 0)
    return {.gpus = {}, .absence = absence_of(found.status)};
  const auto selectors = split(environment("CUDA_VISIBLE_DEVICES").value_or(""), ',');
  GpuSurvey survey{.gpus = {}, .cuda_version = found.version / 1000};
  for (std::size_t number = 0; std::cmp_less(number, found.count); ++number) {
    const Findings::Gpu& gpu = found.gpus.at(number);
    survey.gpus.push_back(
        {.number = static_cast<int>(number),
         .name = gpu.name.data(),
         .capability = 10 * gpu.major + gpu.minor,
         .total_bytes = static_cast<double>(gpu.total),
         .free_bytes = gpu.free < 0 ? std::nullopt : std::optional(gpu.free),
         .percent_active = gpu.active < 0 ? std::nullopt : std::optional(gpu.active),
         .selector = number < selectors.size() ? selectors[number] : std::to_string(number)});
  }
  return survey;
}

}  // namespace

bool GpuInfo::busy() const {
  return percent_active.value_or(0) > 50 || free_bytes.value_or(total_bytes) < total_bytes / 2;
}

const GpuSurvey& survey_gpus() {
  static const GpuSurvey survey = make_survey();
  return survey;
}

}  // namespace parasol
