// On a small problem, libtorch takes far longer to work out types and strides than to compute. It
// also makes a second tensor of each number that has another type than the vector.

#include "experiments/models/kernels/fast_arithmetic.hpp"

#include <functional>
#include <mutex>

#include <ATen/ops/add_ops.h>
#include <ATen/ops/div_ops.h>
#include <ATen/ops/mul_ops.h>
#include <ATen/ops/sub_ops.h>

#include "experiments/models/kernels/operator_hooks.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

bool is_flat_vector(const Tensor& tensor) {
  return tensor.dim() == 1 && tensor.stride(0) == 1 && !tensor.has_names() &&
         (tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kDouble);
}

/// As Python's floats and integers arrive.
bool is_number(const Tensor& tensor) {
  return tensor.dim() == 0 &&
         (tensor.scalar_type() == at::kDouble || tensor.scalar_type() == at::kLong);
}

bool is_vector_case(c10::DispatchKeySet keys, const Tensor& left, const Tensor& right) {
  if (!is_plain_host_call(keys) || !is_flat_vector(left)) return false;
  return is_number(right) || (is_flat_vector(right) && right.numel() == left.numel() &&
                              right.scalar_type() == left.scalar_type());
}

template <class T, class Operation>
void fill_elementwise(const Tensor& result, const Tensor& left, const Tensor& right,
                      Operation operation) {
  T* out = result.mutable_data_ptr<T>();
  const T* first = left.const_data_ptr<T>();
  if (right.dim() == 1) {
    const T* second = right.const_data_ptr<T>();
    return kernels::for_each_index(left.numel(),
                                   [=](auto i) { out[i] = operation(first[i], second[i]); });
  }
  const T number = right.scalar_type() == at::kLong
                       ? static_cast<T>(*right.const_data_ptr<std::int64_t>())
                       : static_cast<T>(*right.const_data_ptr<double>());
  kernels::for_each_index(left.numel(), [=](auto i) { out[i] = operation(first[i], number); });
}

/// `alpha` is the factor that a sum or a difference has on `right`.
template <class Operator, class Operation, class... Alpha>
Tensor elementwise(c10::DispatchKeySet keys, const Tensor& left, const Tensor& right,
                   const Alpha&... alpha) {
  const bool is_unscaled =
      ((alpha.isIntegral(/*includeBool=*/false) && alpha.toLong() == 1) && ...);
  if (!is_unscaled || !is_vector_case(keys, left, right))
    return Operator::redispatch(below_hook(keys), left, right, alpha...);
  Tensor result = kernels::blank_like(left);
  kernels::with_precision(
      left, [&]<class T>() { fill_elementwise<T>(result, left, right, Operation()); });
  return result;
}

}  // namespace

void install_fast_arithmetic() {
  static std::once_flag once;
  std::call_once(once, [] {
    namespace ops = at::_ops;
    torch::Library& library = hook_library();
    library.impl("add.Tensor", TORCH_FN((elementwise<ops::add_Tensor, std::plus<>, at::Scalar>)));
    library.impl("sub.Tensor", TORCH_FN((elementwise<ops::sub_Tensor, std::minus<>, at::Scalar>)));
    library.impl("mul.Tensor", TORCH_FN((elementwise<ops::mul_Tensor, std::multiplies<>>)));
    library.impl("div.Tensor", TORCH_FN((elementwise<ops::div_Tensor, std::divides<>>)));
  });
}

}  // namespace parasol
