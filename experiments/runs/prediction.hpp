#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "experiments/models/builtin/model_spec.hpp"
#include "experiments/runs/trained_model.hpp"

namespace parasol {

/// The model's outputs for every example of a data file, in its order. `split` is train, test or
/// val, for data that have them. Throws InputError.
std::vector<NamedTensor> predict(const TrainedModel& trained, const std::string& data,
                                 const std::optional<std::string>& split,
                                 std::vector<std::string>& warnings);

/// Throws InputError unless the name ends in .npy, .npz or .csv.
void check_prediction_format(const std::filesystem::path& path);

/// The outputs for `data`, in the format that the name ends in. Throws InputError if that cannot
/// hold them.
void write_predictions(const std::filesystem::path& path, const std::vector<NamedTensor>& outputs,
                       const Task& task, const std::string& data);

}  // namespace parasol
