#pragma once

#include "experiments/python/interpreter.hpp"
#include "optimizers/local/local_optimizer.hpp"

namespace parasol::python {

/// The torch.optim optimizers of a parasol.host.objective.Objective. Their state is the engine's.
std::unique_ptr<LocalOptimizer> wrap_optimizer(Shared objective);

}  // namespace parasol::python
