# The extension module, for the Python whose PyTorch this is built with. Tasks and rules in Python need it.
find_library(LibTorch_PYTHON_LIBRARY torch_python PATHS "${PARASOL_LIBTORCH}/lib"
  NO_DEFAULT_PATH NO_CACHE)
if(NOT Python_EXECUTABLE)
  find_program(Python_EXECUTABLE "${PARASOL_PYTHON}" NO_CACHE)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND OR NOT LibTorch_PYTHON_LIBRARY)
  message(NOTICE "Building without parasol.Task: it needs Python's headers and PyTorch's wheel.")
  return()
endif()

Python_add_library(parasol_python MODULE WITH_SOABI
  compiled_step.cpp graph_operators.cpp hook_call.cpp hosts.cpp module.cpp python_objective.cpp
  python_optimizer.cpp python_rule.cpp)
# pybind11's types are hidden, and so must be all that holds one. Python loads libtorch first.
set_target_properties(parasol_python PROPERTIES OUTPUT_NAME _engine CXX_VISIBILITY_PRESET hidden
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH [[$ORIGIN]])
target_link_libraries(parasol_python PRIVATE parasol_cli "${LibTorch_PYTHON_LIBRARY}")
parasol_compile_by_folder(parasol_python)
add_dependencies(parasol parasol_python)
