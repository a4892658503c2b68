#include "data/datasets/hashing.hpp"

#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>
#include <xxhash.h>

namespace parasol {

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

std::string hash_text(const std::string& text) {
  return hash_tensors({at::tensor(std::vector<std::uint8_t>(text.begin(), text.end()))});
}

std::string hash_bytes(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace parasol
