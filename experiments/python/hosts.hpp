#pragma once

#include "experiments/python/interpreter.hpp"

namespace parasol::python {

/// Adds the classes of all that a hook is given. python/parasol/hosts.py describes them.
void bind_hosts(py::module_& module);

}  // namespace parasol::python
