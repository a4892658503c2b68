#pragma once

#include "experiments/python/interpreter.hpp"
#include "optimizers/objective.hpp"

namespace parasol::python {

/// Of a parasol.host.objective.Objective. Call it under the interpreter's lock.
std::shared_ptr<const Objective> wrap_objective(const py::object& objective, std::int64_t seed);

}  // namespace parasol::python
