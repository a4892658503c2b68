#include "optimizers/compression/contraction.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/ops/empty.h>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {

Tensor unpack_shrunk(const Compressor& compressor, const Tensor& bytes, const Tensor& like) {
  const Tensor values = compressor.unpack(bytes, like);
  const double variance = compressor.variance(like.numel()).value_or(0);
  return variance > 0 ? values.div(1 + variance) : values;
}

double contraction_of(const Compressor& compressor, std::int64_t size, at::ScalarType type) {
  const MathsScope scope;
  // One small vector says little.
  const std::int64_t vectors = std::clamp<std::int64_t>(10'000 / size, 1, 100);
  double lost = 0;
  double whole = 0;
  for (std::int64_t vector = 0; vector < vectors; ++vector) {
    const RandomStream random(0, vector, Purpose::compression);
    Tensor values = at::empty({size}, at::kFloat);
    auto* elements = values.data_ptr<float>();
    for (std::int64_t i = 0; i < size; ++i) elements[i] = static_cast<float>(random.normal(i));
    values = values.to(type);
    const Tensor bytes = compressor.pack(values, random.branch(-1));
    lost += std::pow(kernels::distance(values, unpack_shrunk(compressor, bytes, values)), 2);
    whole += std::pow(kernels::norm(values), 2);
  }
  return 1 - lost / whole;
}

}  // namespace parasol
