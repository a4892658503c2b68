#pragma once

#include <memory>

#include "experiments/runs/experiment.hpp"

namespace parasol {

struct Task;

/// Adds the defaults that depend on the files to the settings, and makes their paths absolute.
/// Throws InputError, as do the others.
/// Where they fit an earlier run's `summary`, the data are prepared as that run's were.
std::shared_ptr<const Task> load_task(Settings& settings, Inputs& inputs,
                                      const std::string& summary = "");
/// From the `summary` that a run file has of them.
std::shared_ptr<const Task> load_task_without_data(Settings& settings, const std::string& summary);

/// The model and its data. Notes their hashes and files in the experiment.
std::shared_ptr<const Objective> load_model(Experiment& experiment, Inputs& inputs);

}  // namespace parasol
