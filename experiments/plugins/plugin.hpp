#pragma once

// What a plug-in may add beside rules and peers, which optimizers/registry.hpp registers.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "experiments/models/test_function.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

/// At namespace scope, adds `--problem NAME`, with noise and the other settings of a problem.
struct RegisterProblem {
  explicit RegisterProblem(TestFunction function);
};

struct ModelRequest {
  /// What follows the colon in `--model NAME:ARGUMENT`, in lower case.
  std::string argument;
  /// The path of `--data`, or empty. The model reads it itself.
  std::string data;
  std::int64_t seed = 0;
};

struct ModelInfo {
  std::string name;
  /// The objective must have examples. Throws InputError for a request that it cannot meet, or
  /// would partly ignore.
  std::function<std::unique_ptr<Objective>(const ModelRequest&)> make;
};

/// At namespace scope, adds `--model NAME`.
struct RegisterModel {
  explicit RegisterModel(ModelInfo model);
};

}  // namespace parasol
