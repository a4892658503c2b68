#include "experiments/models/kernels/operator_watch.hpp"

#include <algorithm>
#include <exception>

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

namespace parasol {
namespace {

struct Watching {
  const OperatorWatch& watch;
  /// The call within which nothing is shown.
  const at::RecordFunction* hiding = nullptr;
  /// libtorch would swallow it.
  std::exception_ptr failure{};
};

thread_local Watching* watching_now = nullptr;

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& call) {
  if (watching_now == nullptr || watching_now->hiding != nullptr || watching_now->failure)
    return nullptr;
  // The watch may run operators itself.
  watching_now->hiding = &call;
  try {
    // A call from TorchScript comes with the interpreter's whole stack.
    const auto stack = call.inputs();
    const auto arguments = stack.slice(stack.size() - std::min(stack.size(), call.num_inputs()));
    if (!watching_now->watch({.name = call.name(), .arguments = arguments}))
      watching_now->hiding = nullptr;
  } catch (...) {
    watching_now->failure = std::current_exception();
  }
  return nullptr;
}

void leave(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  if (watching_now != nullptr && watching_now->hiding == &call) watching_now->hiding = nullptr;
}

}  // namespace

void watch_operators(const OperatorWatch& watch, const std::function<void()>& work) {
  Watching watching{.watch = watch};
  const at::CallbackHandle handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(enter, leave)
                                     .needsInputs(true)
                                     .scopes({at::RecordScope::FUNCTION}));
  watching_now = &watching;
  const auto stop = c10::make_scope_exit([&] {
    watching_now = nullptr;
    at::removeCallback(handle);
  });
  work();
  if (watching.failure) std::rethrow_exception(watching.failure);
}

}  // namespace parasol
