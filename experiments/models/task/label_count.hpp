#pragma once

#include <cstdint>
#include <vector>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// Labels that count for nothing.
using IgnoredLabels = std::vector<std::int64_t>;

/// True where a label is not ignored.
Tensor is_counted(const Tensor& labels, const IgnoredLabels& ignored);

/// True where a label is neither ignored nor one of that many classes.
Tensor is_out_of_range(const Tensor& labels, std::int64_t classes, const IgnoredLabels& ignored);

/// What a loss divides by: the values of one array that it does not ignore.
struct LabelCount {
  bool is_target = true;
  std::size_t array = 0;
  IgnoredLabels ignored{};
  /// If defined, how much each class counts.
  Tensor class_weights{};

  /// For a batch on a GPU, it waits for the GPU.
  double of(const Examples& batch) const;
};

}  // namespace parasol
