set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_target(parasol_build_info
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          "-DOUTPUT=${generated}/build_info.hpp" -P "${PROJECT_SOURCE_DIR}/cmake/WriteBuildInfo.cmake"
  BYPRODUCTS "${generated}/build_info.hpp"
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS
  config/*.cpp models/*.cpp nodes/*.cpp plugins/*.cpp runs/*.cpp sweeps/*.cpp)
add_library(parasol_experiments STATIC ${sources})
add_dependencies(parasol_experiments parasol_build_info)
target_include_directories(parasol_experiments PRIVATE "${generated}")
target_link_libraries(parasol_experiments
  PUBLIC parasol_actors
  PRIVATE tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json Boost::headers ${CMAKE_DL_LIBS})
target_precompile_headers(parasol_experiments REUSE_FROM parasol_optimizers)

set(cmake_package "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cmake/Parasol")
set(PARASOL_PYTHON python3 CACHE STRING "The Python that draws plots and tables")
file(CONFIGURE OUTPUT "${generated}/build_paths.hpp" CONTENT [[
#pragma once
#define PARASOL_PYTHON "@PARASOL_PYTHON@"
#define PARASOL_PYTHON_PACKAGE "@CMAKE_CURRENT_SOURCE_DIR@/python"
#define PARASOL_PLUGIN_TEMPLATES "@CMAKE_CURRENT_SOURCE_DIR@/plugins/templates"
#define PARASOL_CMAKE_PACKAGE "@cmake_package@"
]] @ONLY)

include(InterfaceStamp)
parasol_write_interface_stamp("${PROJECT_SOURCE_DIR}" "${PROJECT_VERSION}"
  "${generated}/interface_stamp.hpp")
configure_file("${PROJECT_SOURCE_DIR}/cmake/ParasolConfig.cmake.in"
  "${cmake_package}/ParasolConfig.cmake" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(parasol_cli STATIC ${sources})
target_include_directories(parasol_cli PRIVATE "${generated}")
target_link_libraries(parasol_cli PUBLIC parasol_experiments PRIVATE Boost::program_options)
target_precompile_headers(parasol_cli REUSE_FROM parasol_optimizers)

add_executable(parasol cli/main.cpp)
target_link_libraries(parasol PRIVATE parasol_cli parasol_rules)

# Each file in examples/ is an experiment binary.
add_custom_target(programs DEPENDS parasol)
file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE parasol_cli parasol_rules)
  add_dependencies(programs ${name})
endforeach()
