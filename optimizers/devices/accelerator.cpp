#include "optimizers/devices/accelerator.hpp"

#include <dlfcn.h>

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/csrc/autograd/engine.h>

#include "optimizers/devices/gpus.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/environment.hpp"
#include "optimizers/runtime/own_library.hpp"

namespace parasol {
namespace {

const Accelerator* loaded = nullptr;

std::string module_path() {
  return environment("PARASOL_CUDA_MODULE")
      .value_or(own_library().parent_path() / "libparasol_cuda.so");
}

}  // namespace

void load_accelerator() {
  if (loaded != nullptr) return;
  // Autograd counts the GPUs when it starts, which starts CUDA and rules out a later fork. Started
  // now it finds none, and we want none of its threads. Python has brought libtorch's CUDA half
  // already, so there it must wait until the run's own process.
  if (!c10::impl::hasDeviceGuardImpl(c10::kCUDA))
    torch::autograd::Engine::get_default_engine().initialize_device_threads_pool();
  void* module = dlopen(module_path().c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "parasol_accelerator");
  if (entry == nullptr) {
    throw InputError(
        "this Parasol cannot use GPUs ({}): build it with the CUDA toolkit and a CUDA libtorch, "
        "or give --devices cpu",
        dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  const Accelerator* found = reinterpret_cast<decltype(&parasol_accelerator)>(entry)();
  if (found->type() == c10::kCUDA && !at::detail::getCUDAHooks().isBuilt()) {
    throw InputError(
        "libtorch takes up no GPU once it has trained on the CPU alone: put a run with "
        "GPUs first");
  }
  if (const GpuSurvey& survey = survey_gpus();
      !survey.gpus.empty() && survey.cuda_version < found->cuda_version()) {
    throw InputError(
        "the NVIDIA driver supports CUDA {}, and this libtorch needs {}: update the driver, or "
        "build with a libtorch for that version",
        survey.cuda_version, found->cuda_version());
  }
  loaded = found;
}

const Accelerator& accelerator() {
  if (loaded == nullptr) throw std::logic_error("no module for GPUs is loaded");
  return *loaded;
}

}  // namespace parasol
