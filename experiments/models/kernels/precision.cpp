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

Autocast::Autocast(Precision precision, c10::Device device) : type_(device.type()) {
  if (precision != Precision::bf16) return;
  // TorchScript would otherwise write the casts into the graph that evaluation shares.
  [[maybe_unused]] static const bool once = torch::jit::setAutocastMode(false);
  before_ = {.enabled = at::autocast::is_autocast_enabled(type_),
             .caches = at::autocast::is_autocast_cache_enabled(),
             .dtype = at::autocast::get_autocast_dtype(type_)};
  apply({.enabled = true, .caches = false, .dtype = at::kBFloat16});
}

Autocast::~Autocast() {
  if (before_) apply(*before_);
}

void Autocast::apply(const Mode& mode) const {
  at::autocast::set_autocast_dtype(type_, mode.dtype);
  at::autocast::set_autocast_cache_enabled(mode.caches);
  at::autocast::set_autocast_enabled(type_, mode.enabled);
}

}  // namespace parasol
