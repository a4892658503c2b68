#include "data/datasets/dataset.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include "optimizers/kernels/loops.hpp"

namespace parasol {

Tensor Split::gather_inputs(std::span<const std::int64_t> rows) const {
  if (inputs.scalar_type() != at::kByte) {
    return inputs.index_select(0, at::tensor(at::IntArrayRef(rows.data(), rows.size())))
        .to(at::kFloat);
  }
  const std::int64_t width = features();
  Tensor gathered = at::empty({std::ssize(rows), width}, at::kFloat);
  auto* out = gathered.data_ptr<float>();
  const auto* all = inputs.const_data_ptr<std::uint8_t>();
  for (const std::int64_t row : rows) {
    const std::uint8_t* pixels = all + row * width;
    kernels::for_each_index(width,
                            [=](std::int64_t i) { out[i] = static_cast<float>(pixels[i]) / 255; });
    out += width;
  }
  return gathered;
}

std::string Dataset::hash() const {
  return hash_tensors({train.inputs, train.labels, test.inputs, test.labels});
}

std::string hash_tensors(std::initializer_list<Tensor> tensors) {
  XXH64_hash_t hash = 0;
  for (const Tensor& tensor : tensors) {
    const std::string form = fmt::format("{} {}", static_cast<int>(tensor.scalar_type()),
                                         fmt::join(tensor.sizes(), "x"));
    hash = XXH3_64bits_withSeed(form.data(), form.size(), hash);
    hash = XXH3_64bits_withSeed(tensor.const_data_ptr(), tensor.nbytes(), hash);
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace parasol
