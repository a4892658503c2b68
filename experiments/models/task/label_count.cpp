#include "experiments/models/task/label_count.hpp"

#include <ATen/ops/ones_like.h>

#include "optimizers/devices/transfer.hpp"

namespace parasol {

Tensor is_counted(const Tensor& labels, const IgnoredLabels& ignored) {
  Tensor counted = at::ones_like(labels, at::kBool);
  for (const std::int64_t label : ignored) counted = counted.logical_and(labels.ne(label));
  return counted;
}

Tensor is_out_of_range(const Tensor& labels, std::int64_t classes, const IgnoredLabels& ignored) {
  return labels.lt(0).logical_or(labels.ge(classes)).logical_and(is_counted(labels, ignored));
}

double LabelCount::of(const Examples& batch) const {
  const Tensor labels = on_host((is_target ? batch.targets : batch.inputs).at(array));
  const Tensor counted = is_counted(labels, ignored);
  if (!class_weights.defined()) return counted.sum().item<double>();
  return class_weights.take(labels.masked_select(counted)).sum().item<double>();
}

}  // namespace parasol
