#include "optimizers/devices/accelerator.hpp"

#include <dlfcn.h>

#include <filesystem>

#include <ATen/detail/CUDAHooksInterface.h>
#include <torch/csrc/autograd/engine.h>

#include "optimizers/devices/cards.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/environment.hpp"

namespace parasol {
namespace {

const Accelerator* loaded = nullptr;

std::string module_path() {
  namespace fs = std::filesystem;
  constexpr const char* name = "libparasol_cuda.so";
  if (const auto chosen = environment("PARASOL_CUDA_MODULE")) return *chosen;
  std::error_code ignored;
  const fs::path beside =
      fs::read_symlink("/proc/self/exe", ignored).parent_path() / "../lib" / name;
  // A bare name is sought where the program finds its other libraries.
  return fs::exists(beside, ignored) ? beside.string() : name;
}

}  // namespace

void load_accelerator() {
  if (loaded != nullptr) return;
  // Autograd counts the cards when it starts, which starts CUDA and rules out a later fork. Started
  // now it finds none, and we want none of its threads.
  torch::autograd::Engine::get_default_engine().initialize_device_threads_pool();
  void* module = dlopen(module_path().c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "parasol_accelerator");
  if (entry == nullptr) {
    throw InputError(
        "this Parasol cannot use cards ({}): build it with the CUDA toolkit and a CUDA libtorch, "
        "or give --devices cpu",
        dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  const Accelerator* found = reinterpret_cast<decltype(&parasol_accelerator)>(entry)();
  if (found->type() == c10::kCUDA && !at::detail::getCUDAHooks().isBuilt()) {
    throw InputError(
        "libtorch takes up no card once it has trained on the processor alone: put a run with "
        "cards first");
  }
  if (const CardSurvey& survey = survey_cards();
      !survey.cards.empty() && survey.cuda_version < found->cuda_version()) {
    throw InputError(
        "the NVIDIA driver supports CUDA {}, and this libtorch needs {}: update the driver, or "
        "build "
        "with a libtorch for that version",
        survey.cuda_version, found->cuda_version());
  }
  loaded = found;
}

const Accelerator& accelerator() {
  if (loaded == nullptr) throw std::logic_error("no module for cards is loaded");
  return *loaded;
}

}  // namespace parasol
