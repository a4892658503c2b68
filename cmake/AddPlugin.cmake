include("${CMAKE_CURRENT_LIST_DIR}/InterfaceStamp.cmake")

# Lets the test that 'parasol new-rule' writes import this copy's package, wherever that lies.
function(parasol_find_python_package)
  if(TEST trace)
    set_property(TEST trace APPEND PROPERTY
      ENVIRONMENT_MODIFICATION "PYTHONPATH=path_list_prepend:${PARASOL_SOURCE_DIR}/python")
  endif()
endfunction()

# Builds NAME.so from the sources that follow. Parasol's own code is found in the libparasol.so
# that loads it.
function(parasol_add_plugin name)
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/parasol")
  parasol_write_interface_stamp("${PARASOL_INCLUDE_DIR}" "${PARASOL_VERSION}"
    "${generated}/interface_stamp.hpp")
  file(CONFIGURE OUTPUT "${generated}/stamp.cpp" CONTENT [[
#include "interface_stamp.hpp"
extern "C" __attribute__((visibility("default"))) const char parasol_plugin_stamp[] =
    "[Parasol plug-in] " PARASOL_INTERFACE_STAMP;
]])
  add_library(${name} MODULE ${ARGN} "${generated}/stamp.cpp")
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
    CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_link_libraries(${name} PRIVATE parasol::plugin)
  target_compile_options(${name} PRIVATE -Wall -Wextra)
  cmake_language(DEFER CALL parasol_find_python_package)
endfunction()
