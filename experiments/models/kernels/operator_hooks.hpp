#pragma once

// For kernels that step in before libtorch's own, and leave it the cases that they do not take.

#include <torch/library.h>

#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {

/// Every call passes this key, below autograd. Only operators without a tensor argument have a
/// kernel there.
inline constexpr auto hook_key = c10::DispatchKey::BackendSelect;

inline c10::DispatchKeySet below_hook(c10::DispatchKeySet keys) {
  return keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, hook_key);
}

/// Whether the call is Parasol's own, and all its tensors are plain ones on the CPU. The operators
/// of a program that hosts Parasol stay as they are.
inline bool is_plain_host_call(c10::DispatchKeySet keys) {
  return MathsScope::active() && below_hook(keys).highestPriorityTypeId() == c10::DispatchKey::CPU;
}

inline torch::Library& hook_library() {
  // Never destroyed, since the dispatcher may go first.
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", hook_key, __FILE__, __LINE__);
  return *library;
}

}  // namespace parasol
