#pragma once

#include <optional>

#include "optimizers/layers.hpp"
#include "optimizers/random.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// Shrinks a commit's tensors for the link. It holds settings only, so threads may share it.
class Compressor {
 public:
  virtual ~Compressor() = default;

  /// Once, before the run. `values` may still be only a part of these weights.
  virtual void fit_to(const Layers& /*layers*/) {}
  /// If it is right on average: its variance on that many values, as a share of their squared norm.
  virtual std::optional<double> variance(std::int64_t /*size*/) const { return std::nullopt; }

  /// Flat, contiguous and finite float32 or float64 `values`, as the uint8 bytes that travel.
  virtual Tensor pack(const Tensor& values, const RandomStream& random) const = 0;
  /// What those bytes stand for, as a new tensor with the size and type of `like`. Throws
  /// std::invalid_argument if they cannot have come from pack().
  virtual Tensor unpack(const Tensor& bytes, const Tensor& like) const = 0;
};

}  // namespace parasol
