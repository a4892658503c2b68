#include "experiments/models/kernels/precision.hpp"

#include <sys/auxv.h>

#include <ATen/autocast_mode.h>
#include <torch/csrc/jit/passes/autocast.h>

namespace parasol {

bool cpu_has_bf16() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512bf16");
#elif defined(HWCAP2_BF16)
  return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

Autocast::Autocast(Precision precision, c10::Device device)
    : enabled_(precision == Precision::bf16), type_(device.type()) {
  if (!enabled_) return;
  // TorchScript would otherwise write the casts into the graph that evaluation shares.
  [[maybe_unused]] static const bool once = torch::jit::setAutocastMode(false);
  at::autocast::set_autocast_dtype(type_, at::kBFloat16);
  at::autocast::set_autocast_cache_enabled(false);
  at::autocast::set_autocast_enabled(type_, true);
}

Autocast::~Autocast() {
  if (enabled_) at::autocast::set_autocast_enabled(type_, false);
}

}  // namespace parasol
