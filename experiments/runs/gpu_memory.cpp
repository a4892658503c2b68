#include "experiments/runs/gpu_memory.hpp"

#include <algorithm>
#include <regex>

#include <fmt/format.h>

#include "optimizers/devices/accelerator.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

/// CUDA's context, and cuBLAS's and cuDNN's code: a usual figure.
constexpr double runtime_bytes = 0.6e9;
/// What libtorch keeps for cuBLAS and cuBLASLt on each thread.
constexpr double workspace_bytes = 34 << 20;

std::string label_of(const GpuInfo& gpu) {
  return fmt::format("cuda:{} ({})", gpu.number, gpu.name);
}

std::string remedies(const std::vector<MemoryPart>& parts) {
  return std::ranges::max(parts, {}, &MemoryPart::bytes).remedy + ", or other --devices";
}

/// libtorch names the GPU in its own count. Its libraries name none, and the fullest is likeliest.
std::size_t place_in(const std::string& complaint, const DeviceMap& map) {
  if (std::smatch named; std::regex_search(complaint, named, std::regex(R"(GPU (\d{1,3}) has)"))) {
    for (std::size_t place = 0; place < map.gpus.size(); ++place) {
      if (map.gpu(place).index() == std::stoi(named[1])) return place;
    }
  }
  std::vector<double> free;
  free.reserve(map.gpus.size());
  for (std::size_t place = 0; place < map.gpus.size(); ++place) {
    free.push_back(accelerator().memory(map.gpu(place)).free);
  }
  return static_cast<std::size_t>(std::ranges::min_element(free) - free.begin());
}

bool is_about_memory(const std::string& complaint) {
  return std::ranges::any_of(
      std::array{"CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED"},
      [&](const char* sign) { return complaint.find(sign) != std::string::npos; });
}

}  // namespace

std::vector<MemoryPart> plan_gpu_memory(const Experiment& experiment, std::size_t place) {
  const Training& training = experiment.training;
  const DeviceMap& map = training.devices;
  int workers = 0;
  for (int worker = 0; worker < training.workers(); ++worker) {
    if (map.of_worker(worker) == map.gpu(place)) ++workers;
  }
  const bool with_server = map.server_gpu == place;
  auto parts = plan_training_memory(experiment, workers, with_server);
  parts.push_back({.name = "workspaces",
                   .bytes = workspace_bytes * busy_threads(experiment, workers, with_server),
                   .remedy = "fewer --threads"});
  return parts;
}

void check_gpu_memory(const Experiment& experiment) {
  const auto& gpus = experiment.training.devices.gpus;
  for (std::size_t place = 0; place < gpus.size(); ++place) {
    const GpuInfo& gpu = gpus[place];
    const auto parts = plan_gpu_memory(experiment, place);
    const double free = gpu.free_bytes.value_or(gpu.total_bytes);
    if (total_of(parts) + runtime_bytes <= free) continue;
    throw InputError(
        "the run needs about {} on {} ({}) and {} for CUDA itself; others hold {} of its {}: use "
        "{}",
        bytes_text(total_of(parts)), label_of(gpu), list_of(parts), bytes_text(runtime_bytes),
        bytes_text(gpu.total_bytes - free), bytes_text(gpu.total_bytes), remedies(parts));
  }
}

Rewording explain_full_gpus(const Experiment& experiment) {
  const DeviceMap& map = experiment.training.devices;
  std::vector<std::vector<MemoryPart>> plans;
  plans.reserve(map.gpus.size());
  for (std::size_t place = 0; place < map.gpus.size(); ++place) {
    plans.push_back(plan_gpu_memory(experiment, place));
  }
  const auto explain = [map, plans](const std::string& complaint) {
    const std::size_t place = place_in(complaint, map);
    const GpuMemory memory = accelerator().memory(map.gpu(place));
    const double total = map.gpus[place].total_bytes;
    return fmt::format(
        "{} is out of memory. Of its {}, this run holds {}, and others and CUDA itself {}. The run "
        "needs about {} there ({}): use {}. 'parasol resume' goes on from the last checkpoint, and "
        "takes --threads, --devices and --server-device",
        label_of(map.gpus[place]), bytes_text(total), bytes_text(memory.held),
        bytes_text(std::max(0.0, total - memory.free - memory.held)),
        bytes_text(total_of(plans[place])), list_of(plans[place]), remedies(plans[place]));
  };
  return [explain, uses_gpus = map.uses_gpus()](const std::string& complaint) {
    try {
      return uses_gpus && is_about_memory(complaint) ? explain(complaint) : complaint;
    } catch (...) {
      // A full GPU may not even answer questions.
      return complaint;
    }
  };
}

}  // namespace parasol
