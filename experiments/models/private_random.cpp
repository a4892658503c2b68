#include "experiments/models/private_random.hpp"

#include <mutex>
#include <utility>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace parasol {
namespace {

/// Every call passes this key, and only operators without a tensor argument have a kernel there.
constexpr auto hook = c10::DispatchKey::BackendSelect;

thread_local PrivateRandom* current = nullptr;

void supply_generator(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                      torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto place = static_cast<std::size_t>(*schema.argumentIndexWithName("generator"));
  c10::IValue& generator = torch::jit::peek(*stack, place, schema.arguments().size());
  if (current != nullptr && generator.isNone()) generator = current->generator();
  op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, hook), stack);
}

/// Dropout, rand() and the like take no generator, but all end in an operator that does.
void hook_random_operators() {
  // Never destroyed, since the dispatcher may go first.
  auto* library = new torch::Library(torch::Library::IMPL, "aten", hook, __FILE__, __LINE__);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || name.getNamespace() != "aten" || !op->schema().argumentIndexWithName("generator") ||
        op->hasKernelForDispatchKey(hook) ||
        op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
      continue;
    }
    library->impl(c10::toString(name).c_str(),
                  torch::CppFunction::makeFromBoxedFunction<&supply_generator>());
  }
}

}  // namespace

void PrivateRandom::install() {
  static std::once_flag once;
  std::call_once(once, hook_random_operators);
}

PrivateRandom::PrivateRandom(std::uint64_t seed)
    : seed_(seed), outer_(std::exchange(current, this)) {}

PrivateRandom::~PrivateRandom() { current = outer_; }

const at::Generator& PrivateRandom::generator() {
  if (!generator_) generator_ = at::detail::createCPUGenerator(seed_);
  return *generator_;
}

at::Tensor shared_random_state() { return at::detail::getDefaultCPUGenerator().get_state(); }

}  // namespace parasol
