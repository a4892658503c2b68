#pragma once

// Properties as Python's own types have them. One of pybind11's is a function with overloads and
// keywords, which takes longer to call than a small problem takes for its maths.

#include "experiments/python/interpreter.hpp"

namespace parasol::python {

/// A py::class_ with such properties. They last as long as the process.
template <class Self>
class ClassWithProperties : public py::class_<Self> {
 public:
  using py::class_<Self>::class_;

  /// `get` takes a const Self&. `set` takes a py::handle as well.
  template <class Get, class Set = std::nullptr_t>
  ClassWithProperties& property(const char* name, Get get, Set set = nullptr) {
    struct Property {
      Get get;
      Set set;
      PyGetSetDef definition{};
    };
    auto* const own = new Property{std::move(get), std::move(set)};
    own->definition = {.name = name, .get = {}, .set = {}, .doc = {}, .closure = own};
    own->definition.get = [](PyObject* self, void* closure) {
      return translated([&] { return static_cast<Property*>(closure)->get(self_in(self)); });
    };
    if constexpr (!std::is_null_pointer_v<Set>) {
      own->definition.set = [](PyObject* self, PyObject* value, void* closure) {
        const auto done = py::reinterpret_steal<py::object>(translated([&] {
          if (value == nullptr) throw py::attribute_error("this attribute cannot be deleted");
          static_cast<Property*>(closure)->set(self_in(self), value);
          return py::none();
        }));
        return done ? 0 : -1;
      };
    }
    auto* const type = reinterpret_cast<PyTypeObject*>(this->ptr());
    this->attr(name) = py::reinterpret_steal<py::object>(PyDescr_NewGetSet(type, &own->definition));
    return *this;
  }

 private:
  /// Python has checked the type.
  static const Self& self_in(PyObject* self) {
    const auto held = reinterpret_cast<py::detail::instance*>(self)->get_value_and_holder();
    if (!held.holder_constructed()) throw py::type_error("only Parasol can make this object");
    return *held.template value_ptr<Self>();
  }

  /// A new reference to the result. Null once an exception has become Python's.
  template <class Work>
  static PyObject* translated(Work work) {
    try {
      if constexpr (std::is_base_of_v<py::object, decltype(work())>) {
        return work().release().ptr();
      } else {
        return py::cast(work()).release().ptr();
      }
    } catch (...) {
      py::detail::try_translate_exceptions();
      return nullptr;
    }
  }
};

}  // namespace parasol::python
