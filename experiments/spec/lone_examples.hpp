#pragma once

// For models that fail on a batch of one example, as those with batch norm do.

#include <optional>
#include <string>

#include "experiments/spec/run_spec.hpp"

namespace parasol {

/// Joins a lone last example to the batch before it. Where there is none, the model gets that
/// example twice. The training needs its batches. Throws InputError for a batch size of 1.
void avoid_batches_of_one(Training& training, const RunSpec& spec);

/// If some parts are a single example, which such a model learns little from.
std::optional<std::string> warn_of_single_examples(const BatchPlan& plan);

}  // namespace parasol
