// libtorch's operators on mock GPUs. Each tells the race checker what it touches, and then runs on
// the CPU. As on a real GPU, it refuses a tensor that lies elsewhere.

#include <ATen/EmptyTensor.h>
#include <ATen/NativeFunctions.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_native_batch_norm_legit.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/lstm.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include "test/gpu/mock/race_checker.hpp"
#include "test/gpu/mock/streams.hpp"

namespace parasol::mock {
namespace {

/// Inside an operator, copies to and from the host are our way of computing, and count for nothing.
thread_local int depth = 0;

class GpuAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    const c10::Stream stream = current_stream(gpu_type);
    void* address = RaceChecker::instance().allocate(bytes, stream);
    return {address, address, raw_deleter(), stream.device()};
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* address) { RaceChecker::instance().release(address); };
  }
  void copy_data(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) const override {
    foul("a raw copy");
  }
};

GpuAllocator allocator;
const c10::DispatchKeySet gpu_keys(c10::DispatchKey::PrivateUse1);

Tensor seen_from_host(const Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(host_address(tensor.data_ptr()), tensor.sizes(), tensor.strides(),
                       tensor.scalar_type());
}

RaceChecker::Use use_of(const Tensor& tensor, bool writes) {
  return {tensor.storage().data(), writes};
}

Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type,
             std::optional<at::Layout> /*layout*/, std::optional<at::Device> gpu,
             std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  const c10::DeviceGuard on_gpu(*gpu);
  return at::detail::empty_generic(sizes, &allocator, gpu_keys, c10::dtype_or_default(type),
                                   format);
}

Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                     std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                     std::optional<at::Device> gpu, std::optional<bool> /*pinned*/) {
  const c10::DeviceGuard on_gpu(*gpu);
  return at::detail::empty_strided_generic(sizes, strides, &allocator, gpu_keys,
                                           c10::dtype_or_default(type));
}

/// Elements are not kept: only outputs are resized.
const Tensor& resize(const Tensor& tensor, at::IntArrayRef sizes,
                     std::optional<at::MemoryFormat> /*format*/) {
  if (tensor.sizes() != sizes) {
    const Tensor fresh = empty(sizes, tensor.scalar_type(), {}, tensor.device(), {}, {});
    tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, fresh.strides(), 0);
  }
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): libtorch's signature.
}

Tensor copy(const Tensor& from, const Tensor& to, bool non_blocking) {
  RaceChecker& race_checker = RaceChecker::instance();
  const c10::Stream stream = current_stream((from.is_cpu() ? to : from).device());
  std::vector<RaceChecker::Use> uses;
  if (!from.is_cpu()) uses.push_back(use_of(from, false));
  if (!to.is_cpu()) uses.push_back(use_of(to, true));
  // Between GPUs libtorch copies on the source's stream, with an event each way.
  const c10::Stream other = to.is_cpu() ? stream : current_stream(to.device());
  race_checker.wait(stream, race_checker.record(other));
  race_checker.queue(stream, uses, "copy");
  race_checker.wait(other, race_checker.record(stream));
  if (depth == 0 && (to.is_cpu() || (from.is_cpu() && !non_blocking))) {
    race_checker.note_host_wait(stream);
  }
  seen_from_host(to).copy_(seen_from_host(from));
  return to;
}

Tensor copy_and_resize(const Tensor& from, const Tensor& to) {
  return copy(from, resize(to, from.sizes(), {}), false);
}

at::Scalar item(const Tensor& tensor) { return tensor.cpu().item(); }

void on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  std::optional<c10::Device> place;
  const auto check = [&](const Tensor& tensor) {
    const bool may_be_on_host = op.schema().name().starts_with("aten::index");
    if (!tensor.defined() || (tensor.is_cpu() && (tensor.dim() == 0 || may_be_on_host))) return;
    TORCH_CHECK(place.value_or(tensor.device()) == tensor.device(), op.schema().name(),
                " expected all tensors to be on the same device");
    place = tensor.device();
  };
  for (const c10::IValue& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    if (argument.isTensor()) check(argument.toTensor());
    for (const Tensor& item :
         argument.isTensorList() ? argument.toTensorVector() : std::vector<Tensor>()) {
      check(item);
    }
  }
  ++depth;
  const auto leave = c10::make_scope_exit([] { --depth; });
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

Tensor convolve(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
                bool transposed, at::IntArrayRef output_padding, std::int64_t groups) {
  TORCH_CHECK(input.device() == weight.device(), "a convolution's tensors are on two devices");
  return at::convolution(input.cpu(), weight.cpu(),
                         bias && bias->defined() ? bias->cpu() : Tensor(), stride, padding,
                         dilation, transposed, output_padding, groups)
      .to(input.device());
}

std::tuple<Tensor, Tensor, Tensor> convolve_backward(
    const Tensor& gradients, const Tensor& input, const Tensor& weight, at::IntArrayRef stride,
    at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
    at::IntArrayRef output_padding, std::int64_t groups, std::array<bool, 3> wanted) {
  const auto [of_input, of_weight, of_bias] = at::convolution_backward(
      gradients.cpu(), input.cpu(), weight.cpu(), at::IntArrayRef{gradients.size(1)}, stride,
      padding, dilation, transposed, output_padding, groups, wanted);
  const auto back = [&](const Tensor& part) {
    return part.defined() ? part.to(input.device()) : part;
  };
  return {back(of_input), back(of_weight), back(of_bias)};
}

/// The usual form does not declare that it changes the statistics, so they would not come back.
std::tuple<Tensor, Tensor, Tensor> normalise(const Tensor& input,
                                             const std::optional<Tensor>& weight,
                                             const std::optional<Tensor>& bias,
                                             const std::optional<Tensor>& mean,
                                             const std::optional<Tensor>& variance, bool training,
                                             double momentum, double eps) {
  Tensor means = mean.value();
  Tensor variances = variance.value();
  return at::_native_batch_norm_legit(input, weight, bias, means, variances, training, momentum,
                                      eps);
}

/// Above autograd, since the CPU lacks the fused cell that libtorch takes elsewhere.
std::tuple<Tensor, Tensor, Tensor> recur(const Tensor& input, at::TensorList state,
                                         at::TensorList weights, bool biased, std::int64_t layers,
                                         double dropout, bool training, bool both_ways,
                                         bool batch_first) {
  const auto fetched = [&](at::TensorList tensors) {
    std::vector<Tensor> here;
    for (const Tensor& tensor : tensors) {
      TORCH_CHECK(tensor.device() == input.device(), "an LSTM's tensors are on two devices");
      here.push_back(tensor.cpu());
    }
    return here;
  };
  const auto [outputs, hidden, cell] =
      at::lstm(input.cpu(), fetched(state), fetched(weights), biased, layers, dropout, training,
               both_ways, batch_first);
  return {outputs.to(input.device()), hidden.to(input.device()), cell.to(input.device())};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { library.impl("lstm.input", recur); }

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  c10::SetAllocator(gpu_type, &allocator);
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("unfold", at::native::unfold);
  library.impl("is_set_to", at::native::is_set_to);
  library.impl("_copy_from", copy);
  library.impl("_copy_from_and_resize", copy_and_resize);
  library.impl("_local_scalar_dense", item);
  library.impl("native_batch_norm", normalise);
  library.impl("convolution_overrideable", convolve);
  library.impl("convolution_backward_overrideable", convolve_backward);
  // These would otherwise be taken apart differently than on the CPU.
  for (const char* name : {"native_layer_norm", "native_group_norm", "addmm", "mm"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&on_cpu>());
  }
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&on_cpu>());
}

}  // namespace parasol::mock
