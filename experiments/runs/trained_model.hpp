#pragma once

// What a run has left, for starting from, exporting and predicting. All throw InputError.

#include <filesystem>
#include <memory>
#include <string>

#include "data/runfile/run_reader.hpp"
#include "experiments/config/declarations.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

struct Task;

/// As the run file holds it: flat.
struct FinalState {
  std::string path;
  std::string model_hash;
  Tensor weights;
  Tensor buffers;
  Tensor members;
  Tensor member_buffers;
  /// Of the weights and buffers.
  std::string hash{};
  std::string data_summary{};
};

/// Empty for a run of format 1.
std::string data_summary_of(const RunReader& run);

FinalState read_final_state(const RunReader& run);

/// Checked against the task's sizes.
ModelState fitted_state(const FinalState& final_state, const Task& task);

struct TrainedModel {
  /// Those of the model and its data.
  Settings settings;
  std::shared_ptr<const Task> task;
  ModelState state;
};

/// Reads the run's model again, and its data or, if those are gone, the run's summary of them.
/// `moved` may give data.name and model.name anew.
TrainedModel load_trained_model(const std::filesystem::path& path, const RawConfig& moved);

}  // namespace parasol
