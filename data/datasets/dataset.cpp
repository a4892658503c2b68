#include "data/datasets/dataset.hpp"

#include <cmath>

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include "optimizers/input_error.hpp"
#include "optimizers/kernels/loops.hpp"
#include "optimizers/random.hpp"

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

void Dataset::hold_out(double share) {
  const std::int64_t size = train.size();
  const std::int64_t held = std::llround(share * static_cast<double>(size));
  if (held < 1 || held >= size) {
    throw InputError("data.validation {} holds out {} of {} examples: leave some on each side",
                     share, held, size);
  }
  const RandomStream random(0, 0, Purpose::validation);
  std::vector<std::int64_t> held_rows;
  std::vector<std::int64_t> kept_rows;
  for (std::int64_t row = 0; row < size; ++row) {
    (random.permuted(row, size) < held ? held_rows : kept_rows).push_back(row);
  }
  const auto select = [&](const std::vector<std::int64_t>& rows) {
    const Tensor index = at::tensor(rows);
    return Split{.inputs = train.inputs.index_select(0, index),
                 .labels = train.labels.index_select(0, index)};
  };
  validation = select(held_rows);
  train = select(kept_rows);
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
