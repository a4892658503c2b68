#include "experiments/python/hook_call.hpp"

#include <algorithm>

#include <ATen/ops/scalar_tensor.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/python_variable.h>

#include "optimizers/kernels/flat_maths.hpp"

namespace parasol::python {
namespace {

const Tensor& tensor_in(const py::handle& value) {
  if (THPVariable_Check(value.ptr())) {
    const Tensor& tensor = THPVariable_Unpack(value.ptr());
    if (tensor.layout() == at::kStrided) return tensor;
    throw py::type_error(
        "a sparse tensor cannot travel: send its values, and its indices in more_tensors");
  }
  throw py::type_error(
      fmt::format("a torch.Tensor is needed here, not {}", Py_TYPE(value.ptr())->tp_name));
}

}  // namespace

void HookCall::check_open() const {
  if (open_) return;
  throw std::runtime_error(
      "a host or a commit lasts only as long as its hook: keep tensors in store");
}

std::uint32_t HookCall::hash_of(const Tensor& tensor, const char* role) const {
  const bool is_hashed =
      is_watched_ && role != nullptr && tensor.is_cpu() && tensor.is_contiguous() &&
      (tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kDouble);
  return is_hashed ? kernels::fingerprint(tensor).hash : 0;
}

void HookCall::close() {
  open_ = false;
  for (const Lent& each : std::exchange(lent_, {})) {
    if (each.role == nullptr || (tensor_in(each.object)._version() == each.version &&
                                 hash_of(each.original, each.role) == each.hash)) {
      continue;
    }
    throw std::logic_error(fmt::format(
        "the rule changes {} in place, which is a shared tensor: write x = x - y rather than x -= "
        "y, and mul() rather than mul_(), or take a clone()",
        each.role));
  }
}

py::object HookCall::lend_shared(const Tensor& tensor, const char* role) {
  check_open();
  if (!tensor.defined()) return py::none();
  for (const Lent& each : lent_) {
    if (each.original.is_same(tensor) && (each.role == nullptr) == (role == nullptr))
      return each.object;
  }
  lent_.push_back({.original = tensor,
                   .object = to_python(tensor),
                   .role = role,
                   .hash = hash_of(tensor, role)});
  return lent_.back().object;
}

void HookCall::release(const Tensor& tensor) {
  std::erase_if(lent_,
                [&](const Lent& each) { return !each.role && each.original.is_same(tensor); });
}

Tensor HookCall::borrowed(const py::handle& value) const {
  // The engine knows a commit or a centre again by its identity.
  for (const Lent& each : lent_) {
    if (each.object.is(value)) return each.original;
  }
  return tensor_in(value).variable_data().contiguous();
}

Tensor HookCall::sent(const py::handle& value) {
  Tensor tensor = borrowed(value);
  const auto may_change_it = [&](const Lent& each) {
    return each.role == nullptr && each.original.is_alias_of(tensor);
  };
  if (std::ranges::any_of(lent_, may_change_it)) return tensor.clone();
  const char* const role = "what it has sent";
  lent_.push_back({.original = tensor,
                   .object = py::reinterpret_borrow<py::object>(value),
                   .version = tensor_in(value)._version(),
                   .role = role,
                   .hash = hash_of(tensor, role)});
  return tensor;
}

Tensor HookCall::stored(const py::handle& value, const Tensor& old) {
  if (py::isinstance<py::float_>(value) || py::isinstance<py::int_>(value)) {
    const auto type = py::isinstance<py::int_>(value) ? at::kLong : at::kDouble;
    return at::scalar_tensor(value.cast<double>(), type);
  }
  Tensor tensor = borrowed(value);
  const auto is_also_other = [&](const Lent& each) {
    return each.original.is_alias_of(tensor) && (each.role || !each.original.is_same(old));
  };
  if (std::ranges::any_of(lent_, is_also_other)) return tensor.clone();
  lent_.push_back({.original = tensor, .object = py::reinterpret_borrow<py::object>(value)});
  return tensor;
}

Payload HookCall::payload(const py::handle& value) {
  if (THPVariable_Check(value.ptr())) return {.tensor = sent(value)};
  if (!py::hasattr(value, "more_tensors")) {
    throw py::type_error(
        fmt::format("what a rule commits or sends must be a tensor or a parasol.Payload, not {}",
                    Py_TYPE(value.ptr())->tp_name));
  }
  const auto& kinds = payload_kinds;
  const auto* kind = std::ranges::find(kinds, value.attr("kind").cast<std::string>());
  if (kind == kinds.end()) throw py::value_error("a payload's kind is delta, gradient or weights");
  Payload result{.kind = static_cast<Payload::Kind>(kind - kinds.begin()),
                 .tensor = sent(value.attr("tensor")),
                 .scalars = value.attr("scalars").cast<std::map<std::string, double>>(),
                 .tag = value.attr("tag").cast<std::int64_t>(),
                 .delay = value.attr("delay").cast<std::int64_t>(),
                 .last = value.attr("last").cast<bool>(),
                 .exact = value.attr("exact").cast<bool>()};
  for (const auto& [name, tensor] : py::dict(value.attr("more_tensors")))
    result.more_tensors[name.cast<std::string>()] = sent(tensor);
  return result;
}

}  // namespace parasol::python
