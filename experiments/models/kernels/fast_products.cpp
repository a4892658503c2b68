#include "experiments/models/kernels/fast_products.hpp"

#include <mutex>

#include <ATen/EmptyTensor.h>
#include <ATen/ops/addmm_ops.h>
#include <ATen/ops/bmm_ops.h>
#include <ATen/ops/mm_ops.h>

#include "experiments/models/kernels/operator_hooks.hpp"

namespace parasol {
namespace {

bool suits(c10::DispatchKeySet keys, const Tensor& left, const Tensor& right, std::int64_t axes) {
  // Fewer columns would leave most of a vector empty.
  constexpr std::int64_t least_columns = 8;
  const auto fits = [&](const Tensor& factor) {
    return factor.is_cpu() && factor.dim() == axes && factor.scalar_type() == at::kFloat &&
           factor.numel() > 0;
  };
  return is_plain_host_call(keys) && fits(left) && fits(right) && left.size(-1) == right.size(-2) &&
         right.size(-1) >= least_columns;
}

Tensor mm(c10::DispatchKeySet keys, const Tensor& left, const Tensor& right) {
  if (!suits(keys, left, right, 2)) return at::_ops::mm::redispatch(below_hook(keys), left, right);
  Tensor result = at::detail::empty_cpu({left.size(0), right.size(1)}, at::kFloat);
  kernels::multiply(matrix_in(left), matrix_in(right), result.data_ptr<float>());
  return result;
}

Tensor addmm(c10::DispatchKeySet keys, const Tensor& start, const Tensor& left, const Tensor& right,
             const at::Scalar& beta, const at::Scalar& alpha) {
  if (!suits(keys, left, right, 2) || !beta.equal(1) || !alpha.equal(1) || !start.is_cpu() ||
      start.scalar_type() != at::kFloat || !start.is_contiguous() ||
      start.sizes() != right.sizes().slice(1)) {
    return at::_ops::addmm::redispatch(below_hook(keys), start, left, right, beta, alpha);
  }
  Tensor result = at::detail::empty_cpu({left.size(0), right.size(1)}, at::kFloat);

  kernels::multiply(matrix_in(left), matrix_in(right), result.data_ptr<float>(),
                    start.const_data_ptr<float>());
  return result;
}

Tensor bmm(c10::DispatchKeySet keys, const Tensor& left, const Tensor& right) {
  if (!suits(keys, left, right, 3) || left.size(0) != right.size(0)) {
    return at::_ops::bmm::redispatch(below_hook(keys), left, right);
  }
  Tensor result = at::detail::empty_cpu({left.size(0), left.size(1), right.size(2)}, at::kFloat);
  for (std::int64_t place = 0; place < left.size(0); ++place) {
    kernels::multiply(matrix_in(left, place), matrix_in(right, place),
                      result.data_ptr<float>() + place * result.stride(0));
  }
  return result;
}

}  // namespace

kernels::Matrix matrix_in(const Tensor& tensor, std::int64_t place) {
  return {.data = tensor.const_data_ptr<float>() + place * tensor.stride(0),
          .rows = tensor.size(-2),
          .columns = tensor.size(-1),
          .row_step = tensor.stride(-2),
          .column_step = tensor.stride(-1)};
}

bool own_products_are_faster() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && kernels::widest_vectors() == kernels::Vectors::avx512;
#else
  return false;
#endif
}

void install_fast_products() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (!own_products_are_faster()) return;
    hook_library().impl("mm", TORCH_FN(mm));
    hook_library().impl("addmm", TORCH_FN(addmm));
    hook_library().impl("bmm", TORCH_FN(bmm));
  });
}

}  // namespace parasol
