#pragma once

// Calls from the engine's threads into Python.

#include <memory>
#include <type_traits>
#include <utility>

#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/pybind.h>

#include "optimizers/input_error.hpp"
#include "optimizers/tensor.hpp"

namespace parasol::python {

namespace py = pybind11;

/// A reference that any thread may copy or drop, without the interpreter's lock.
using Shared = std::shared_ptr<const py::object>;

inline Shared share(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* held) {
            const py::gil_scoped_acquire lock;
            delete held;
          }};
}

/// Does `work` under the lock. What Python raises becomes an error with a message of one line: an
/// InputError if it is one, or if the run has yet to start.
template <class Work>
std::invoke_result_t<Work> locked(Work work, bool before_start = false) {
  py::gil_scoped_acquire lock;
  // Or Python would make this thread's state anew for each call.
  if (static thread_local bool kept = false; !std::exchange(kept, true)) lock.inc_ref();
  try {
    return work();
  } catch (const py::error_already_set& error) {
    const py::object report = py::module_::import("parasol.host.failures").attr("report");
    const auto text =
        report(error.value(), error.trace() ? error.trace() : py::none()).cast<std::string>();
    if (before_start || error.matches(py::module_::import("parasol.errors").attr("InputError"))) {
      throw InputError("{}", text);
    }
    throw std::runtime_error(text);
  }
}

/// Counting the references to a tensor that Python knows takes the lock. So the engine and Python
/// share only memory, and each has tensors of its own. An undefined one is None.
inline py::object to_python(const Tensor& tensor) {
  if (!tensor.defined()) return py::none();
  // py::cast() would count a second reference, and take the lock again for that.
  PyObject* const wrapped = THPVariable_Wrap(tensor.variable_data());
  if (wrapped == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(wrapped);
}

inline Tensor from_python(const py::handle& tensor) {
  return tensor.is_none() ? Tensor() : tensor.cast<Tensor>().variable_data();
}

}  // namespace parasol::python
