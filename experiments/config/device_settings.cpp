#include "experiments/config/device_settings.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "experiments/config/declarations.hpp"
#include "experiments/models/kernels/precision.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/devices/accelerator.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// Our kernels are built for this and later, and bfloat16 needs it too.
constexpr int least_capability = 80;

constexpr const char* device_forms = "cpu, cuda, auto or GPUs, as in cuda:0,2";
constexpr std::array gpu_settings{"devices", "server-device", "precision"};

/// Empty for plain "cuda".
std::vector<int> numbers_in(const std::string& text, const char* setting, const char* forms) {
  std::vector<int> numbers;
  if (text == "cuda") return numbers;
  constexpr std::string_view prefix = "cuda:";
  const auto refusal = [&] {
    return InputError("{} cannot be '{}': give {}", setting, text, forms);
  };
  if (!text.starts_with(prefix)) throw refusal();
  for (const std::string& word : split(text, ',')) {
    const auto number = parse_integer(word.starts_with(prefix) ? word.substr(prefix.size()) : word);
    if (!number || *number < 0 || *number > 9999) throw refusal();
    if (std::ranges::count(numbers, *number) > 0) {
      throw InputError("{} names GPU {} twice: name it once, and its workers share it", setting,
                       *number);
    }
    numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

std::string gpu_list(const std::vector<GpuInfo>& gpus) {
  std::vector<int> numbers;
  numbers.reserve(gpus.size());
  for (const GpuInfo& gpu : gpus) numbers.push_back(gpu.number);
  return gpus.empty() ? "cpu" : fmt::format("cuda:{}", fmt::join(numbers, ","));
}

std::optional<std::size_t> server_gpu_of(const std::string& text,
                                         const std::vector<GpuInfo>& gpus) {
  if (text == "cpu") return std::nullopt;
  constexpr const char* forms = "cpu, cuda or one GPU, as in cuda:0";
  const auto numbers = numbers_in(text, "server-device", forms);
  if (numbers.size() > 1) throw InputError("server-device cannot be '{}': give {}", text, forms);
  const auto found =
      numbers.empty() ? gpus.begin() : std::ranges::find(gpus, numbers[0], &GpuInfo::number);
  if (found == gpus.end()) {
    throw InputError("server-device {} is not among the devices, {}: add it to --devices", text,
                     gpu_list(gpus));
  }
  return static_cast<std::size_t>(found - gpus.begin());
}

/// Why the run's maths cannot move to a GPU; or null.
const char* bound_to_host(const Settings& settings) {
  if (settings.has("problem")) return "an analytic problem";
  return plugin_model(settings.text_or("model.name", "")) != nullptr ? "a plug-in's model"
                                                                     : nullptr;
}

bool can_use_gpus() {
  try {
    load_accelerator();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

void resolve_precision(Resolver& resolver, bool on_gpus) {
  const Settings& settings = resolver.settings();
  resolver.take("precision");
  if (settings.text("precision") != "bf16") return;
  if (const char* what = bound_to_host(settings)) {
    throw InputError("precision has no effect on {}: remove it", what);
  }
  if (!on_gpus && !cpu_has_bf16()) {
    throw InputError("this CPU has no bfloat16 instructions: remove precision");
  }
}

}  // namespace

SettingGroup device_group() {
  return {.title = "Devices",
          .settings = {
              Setting::text("devices",
                            "cpu; cuda for all GPUs; some, as in cuda:0,2; or auto for the idle "
                            "ones; see 'parasol devices'")
                  .by_default("cpu"),
              Setting::text("server-device", "cpu, or one of the devices; by default the first"),
              Setting::flag("deterministic",
                            "on GPUs, use only operators whose bits repeat; by default true")
                  .by_default(true),
              Setting::text("precision", "of a training step's products; the weights stay float32")
                  .one_of({"float32", "bf16"})
                  .by_default("float32")}};
}

std::vector<GpuInfo> choose_gpus(const std::string& devices, const GpuSurvey& survey) {
  std::vector<GpuInfo> gpus = survey.gpus;
  if (devices == "auto") {
    std::erase_if(
        gpus, [](const GpuInfo& gpu) { return gpu.busy() || gpu.capability < least_capability; });
    return gpus;
  }
  const auto numbers = numbers_in(devices, "devices", device_forms);
  if (gpus.empty()) {
    throw InputError("devices {} needs a GPU, and {}: give --devices cpu or auto", devices,
                     survey.absence);
  }
  if (!numbers.empty()) gpus.clear();
  for (const int number : numbers) {
    if (number >= std::ssize(survey.gpus)) {
      throw InputError("there is no GPU {}, only {}: see 'parasol devices'", number,
                       gpu_list(survey.gpus));
    }
    gpus.push_back(survey.gpus[static_cast<std::size_t>(number)]);
  }
  for (const GpuInfo& gpu : gpus) {
    if (gpu.capability >= least_capability) continue;
    throw InputError("cuda:{} ({}) is sm_{}, and this build needs sm_{} or later: leave it out",
                     gpu.number, gpu.name, gpu.capability, least_capability);
  }
  return gpus;
}

void resolve_devices(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all({"devices", "server-device", "deterministic"});
  const std::string asked = settings.text("devices");
  const char* obstacle = bound_to_host(settings);
  std::vector<GpuInfo> gpus;
  if (asked != "cpu" && (asked != "auto" || obstacle == nullptr)) {
    gpus = choose_gpus(asked, survey_gpus());
  }
  if (!gpus.empty() && obstacle != nullptr) {
    throw InputError("{} is computed on the CPU: remove devices", obstacle);
  }
  if (asked == "auto" && !gpus.empty() && !can_use_gpus()) gpus.clear();
  if (!gpus.empty()) load_accelerator();
  settings.set("devices", gpu_list(gpus));
  if (asked == "auto" && gpus.empty() && settings.has("server-device") &&
      settings.text("server-device") == "cuda") {
    settings.erase("server-device");
  }
  if (settings.has("server-device")) server_gpu_of(settings.text("server-device"), gpus);
  resolve_precision(resolver, !gpus.empty());
}

DeviceMap device_map_of(const Settings& settings) {
  DeviceMap map{.deterministic = settings.flag("deterministic")};
  if (settings.text("devices") == "cpu") return map;
  map.gpus = choose_gpus(settings.text("devices"), survey_gpus());
  map.server_gpu = server_gpu_of(settings.text_or("server-device", "cuda"), map.gpus);
  return map;
}

void expect_devices(const std::string& devices) {
  if (devices != "cpu" && !survey_gpus().gpus.empty()) can_use_gpus();
}

RawConfig without_gpus(RawConfig given) {
  for (const char* name : gpu_settings) given.erase(name);
  return given;
}

int assume_gpus(Settings& settings, const RawConfig& given) {
  for (const char* name : gpu_settings) {
    if (given.contains(name)) settings.set(name, declaration(name).parse(given.at(name)));
  }
  const std::string asked = settings.text("devices");
  if (const char* obstacle = bound_to_host(settings)) {
    if (asked != "auto") throw InputError("{} is computed on the CPU: remove devices", obstacle);
    settings.set("devices", "cpu");
    return 0;
  }
  auto numbers = numbers_in(asked == "auto" ? "cuda" : asked, "devices", device_forms);
  if (numbers.empty()) numbers.push_back(0);
  std::vector<GpuInfo> gpus(numbers.size());
  for (std::size_t place = 0; place < gpus.size(); ++place) gpus[place].number = numbers[place];
  if (settings.has("server-device")) server_gpu_of(settings.text("server-device"), gpus);
  settings.set("devices", gpu_list(gpus));
  return std::ranges::max(numbers) + 1;
}

void change_devices(RawConfig& given, const std::string& devices) {
  given["devices"] = devices;
  if (const auto server = given.find("server-device");
      server != given.end() && server->second != "cpu") {
    given.erase(server);
  }
}

}  // namespace parasol
