#pragma once

// Tries a network on a few examples, so that what would fail or mislead shows before a run starts.

#include <cstdint>

#include "experiments/models/task.hpp"

namespace parasol {

/// The first training examples, as for a step or an evaluation. They repeat if there are too few.
Examples sample_batch(const Task& task, std::int64_t size, bool training);

/// In eval mode, with the initial weights. Throws InputError.
std::vector<ModelOutput> try_predicting(const Task& task, const Examples& batch);

/// Takes a few steps of a task whose heads fit. Fills in its moving buffers, memory and warnings.
/// Throws InputError.
void rehearse(Task& task);

/// Such as "x float32 (128, 1, 28, 28)".
std::string describe_tensor(const std::string& name, const Tensor& tensor);

}  // namespace parasol
