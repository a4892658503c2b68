#pragma once

#include "experiments/plugins/python_parts.hpp"
#include "experiments/python/interpreter.hpp"

namespace parasol::python {

/// Of a parasol.host.parts.HostedPart. Call it under the interpreter's lock.
PythonPart wrap_part(const py::object& hosted);

}  // namespace parasol::python
