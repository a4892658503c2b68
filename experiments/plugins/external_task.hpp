#pragma once

// A parasol.Task. Only the Python process that hosts the engine for it can load one.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

/// The value of `optimizer` and of `schedule` that stands for a task's own.
inline constexpr const char* tasks_own = "task";

/// What its optimizer gets if the run has no `lr`.
inline constexpr double task_lr = 1e-3;

/// What a task gives one run.
struct TaskParts {
  std::shared_ptr<const Objective> objective;
  /// The sizes of the workers' own datasets, which lie one after another; or empty.
  std::vector<double> parts;
  std::function<std::unique_ptr<LocalOptimizer>()> make_optimizer;
  /// The share of lr, by a worker's steps.
  std::function<double(std::int64_t)> schedule;
  std::vector<std::string> warnings;
};

struct ExternalTask {
  /// FILE.py:NAME with an absolute path, or the name of an object.
  std::string name;
  /// As in Experiment.
  std::map<std::string, std::string> hashes;
  std::vector<std::string> warnings;
  /// If not 0, it has a training set for each of that many workers or clients.
  int workers = 0;
  bool has_optimizer = false;
  /// The rate of its first group, if its optimizer ignores the one that it is given.
  std::optional<double> own_lr;
  bool has_schedule = false;
  /// Throws InputError.
  std::function<TaskParts(const Settings&)> make;
};

/// The program catches it, and hands its command to Python.
struct NeedsPython : std::runtime_error {
  NeedsPython()
      : std::runtime_error(
            "what is written in Python needs that: run it with the command parasol") {}
};

/// Call it before any thread runs. `load` throws InputError.
void set_task_loader(std::function<ExternalTask(const std::string&)> load);
bool can_load_tasks();

/// Loads it once. Throws InputError or NeedsPython.
const ExternalTask& find_task(const std::string& name);

}  // namespace parasol
