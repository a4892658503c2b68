#include "optimizers/kernels/running.hpp"

#include <span>

#include <ATen/ops/empty.h>

#include "optimizers/devices/accelerator.hpp"
#include "optimizers/devices/transfer.hpp"

namespace parasol::kernels {

Terms run_on_gpu(const GpuPass& pass, const Tensor& like) {
  const std::int64_t count = like.numel();
  if (count == 0) return {};
  if (!std::visit([]<class Pass>(const Pass&) { return sums_terms<Pass>; }, pass)) {
    accelerator().launch(pass, count, like.device(), nullptr);
    return {};
  }
  const int blocks = blocks_for(count);
  const Tensor sums = at::empty({blocks, sizeof(Terms)}, like.options().dtype(at::kByte));
  accelerator().launch(pass, count, like.device(), static_cast<Terms*>(sums.data_ptr()));
  const Tensor here = on_host(sums);
  Terms total;
  for (const Terms& block : std::span(static_cast<const Terms*>(here.const_data_ptr()), blocks)) {
    total.add(block);
  }
  return total;
}

}  // namespace parasol::kernels
