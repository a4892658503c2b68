#include "experiments/models/kernels/private_random.hpp"

#include <mutex>
#include <utility>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>

#include "experiments/models/kernels/operator_hooks.hpp"

namespace parasol {
namespace {

thread_local PrivateRandom* current = nullptr;
std::mutex watch_mutex;

std::optional<c10::Device> other_device_among(c10::ArrayRef<c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().defined() && !argument.toTensor().is_cpu()) {
      return argument.toTensor().device();
    }
  }
  return std::nullopt;
}

void draw_privately(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                    torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const std::size_t count = schema.arguments().size();
  const auto gpu = other_device_among(torch::jit::last(*stack, count));
  if (current == nullptr || (gpu && gpu->is_meta())) {
    // Nobody asked, or the tensors have only shapes.
  } else if (gpu) {
    // A GPU's fused dropout and attention use its one generator, and read it at their launch.
    static std::recursive_mutex gpus_mutex;
    const std::scoped_lock lock(gpus_mutex);
    at::Generator shared = at::globalContext().defaultGenerator(*gpu);
    const auto restore =
        c10::make_scope_exit([&, before = shared.get_state()] { shared.set_state(before); });
    shared.set_current_seed(current->next_seed());
    return op.redispatchBoxed(below_hook(keys), stack);
  } else if (const auto place = schema.argumentIndexWithName("generator")) {
    c10::IValue& generator = torch::jit::peek(*stack, static_cast<std::size_t>(*place), count);
    if (generator.isNone()) generator = current->generator();
  }
  op.redispatchBoxed(below_hook(keys), stack);
}

/// On the CPU dropout, rand() and the like all end in an operator that takes a generator.
void hook_random_operators() {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || name.getNamespace() != "aten" ||
        !(op->schema().argumentIndexWithName("generator") ||
          op->hasTag(at::Tag::nondeterministic_seeded)) ||
        op->hasKernelForDispatchKey(hook_key) ||
        op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
      continue;
    }
    hook_library().impl(c10::toString(name).c_str(),
                        torch::CppFunction::makeFromBoxedFunction<&draw_privately>());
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

std::uint64_t PrivateRandom::next_seed() {
  return generator().get<at::CPUGeneratorImpl>()->random64();
}

SharedRandomWatch::SharedRandomWatch() : only_one_(watch_mutex) {
  const at::Generator& shared = at::detail::getDefaultCPUGenerator();
  original_ = shared.get_state();
  // After a draw, seeding again with the same number shows too.
  shared.get<at::CPUGeneratorImpl>()->random();
  marked_ = shared.get_state();
}

SharedRandomWatch::~SharedRandomWatch() {
  at::Generator(at::detail::getDefaultCPUGenerator()).set_state(original_);
}

bool SharedRandomWatch::was_used() const {
  return !at::detail::getDefaultCPUGenerator().get_state().equal(marked_);
}

}  // namespace parasol
