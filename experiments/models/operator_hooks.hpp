#pragma once

// For kernels that step in before libtorch's own, and leave it the cases that they do not take.

#include <torch/library.h>

namespace parasol {

/// Every call passes this key, below autograd. Only operators without a tensor argument have a
/// kernel there.
inline constexpr auto hook_key = c10::DispatchKey::BackendSelect;

inline c10::DispatchKeySet below_hook(c10::DispatchKeySet keys) {
  return keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, hook_key);
}

/// Whether all tensors of the call are plain ones on the processor.
inline bool is_plain_host_call(c10::DispatchKeySet keys) {
  return below_hook(keys).highestPriorityTypeId() == c10::DispatchKey::CPU;
}

inline torch::Library& hook_library() {
  // Never destroyed, since the dispatcher may go first.
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", hook_key, __FILE__, __LINE__);
  return *library;
}

}  // namespace parasol
