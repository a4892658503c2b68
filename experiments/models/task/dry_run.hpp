#pragma once

// Tries a network on a few examples, so that what would fail or mislead shows before a run starts.

#include <cstdint>

#include "experiments/models/task/task.hpp"

namespace parasol {

/// The first training examples, as for a step or an evaluation. They repeat if there are too few.
Examples sample_batch(const Task& task, std::int64_t size, bool training);

/// With copies of all the initial buffers, since it may not be known yet which change.
Network::Values trial_values(const Task& task, const Tensor& weights);

/// In eval mode, with the initial weights. Throws InputError.
std::vector<ModelOutput> try_predicting(const Task& task, const Examples& batch);

/// Takes a few steps of a task whose heads fit, or that has its own loss. Fills in its buffers,
/// unused weights, costs and warnings. Throws InputError, also for a model that would give wrong
/// numbers, unless it is to be `lenient`.
void dry_run(Task& task, bool lenient);

/// Such as "x float32 (128, 1, 28, 28)".
std::string describe_tensor(const std::string& name, const Tensor& tensor);

}  // namespace parasol
