#pragma once

// Chooses losses, and checks outputs against targets. All throw InputError.

#include <cstdint>
#include <optional>
#include <vector>

#include "experiments/models/task/task.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Whether a target looks like class numbers, one for an example or for each of its places.
bool holds_classes(Dataset& data, std::size_t target);

/// Of a target that holds classes: -100, and what data.ignore-label is among its values.
IgnoredLabels ignored_labels_of(const Array& target, const Settings& settings);

/// A head for each target, with the loss and weight that the settings give or its values suggest.
std::vector<OutputHead> choose_heads(Dataset& data, const Settings& settings);

/// One more than the highest label that a head counts.
std::int64_t count_classes(Dataset& data, const OutputHead& head);

/// Completes a head, and encodes its target, for one example's output and target of these shapes.
void fit_head(OutputHead& head, Task& task, const Shape& output, const Shape& target,
              std::optional<std::int64_t> class_axis);

/// Completes the task's heads from what the model returned for a batch.
void fit_heads(Task& task, const std::vector<ModelOutput>& outputs, const Examples& batch,
               std::optional<std::int64_t> class_axis);

}  // namespace parasol
