#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "optimizers/tensor.hpp"

namespace parasol {

struct Split {
  /// One row per example, in the type that the file stores.
  Tensor inputs;
  /// int64 class numbers.
  Tensor labels;

  std::int64_t size() const { return labels.numel(); }
  std::int64_t features() const { return inputs.size(1); }

  /// Those rows as float32. Bytes are pixels, and are divided by 255.
  Tensor gather_inputs(std::span<const std::int64_t> rows) const;
};

struct Dataset {
  Split train;
  Split test;
  std::int64_t classes = 0;
  /// Without tensors unless part of the training set is held out.
  Split validation{};

  /// Moves that share of the training set into `validation`. The choice is random, but the same for
  /// every seed, and both keep the file's order. Throws InputError if either would be empty.
  void hold_out(double share);

  /// Of the unpacked contents, so that gzip and file names do not matter.
  std::string hash() const;
};

/// A hash of the tensors' shapes, types and elements, as 16 hexadecimal digits.
std::string hash_tensors(std::initializer_list<Tensor> tensors);

}  // namespace parasol
