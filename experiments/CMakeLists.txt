set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_target(parasol_build_info
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          "-DOUTPUT=${generated}/build_info.hpp" -P "${PROJECT_SOURCE_DIR}/cmake/WriteBuildInfo.cmake"
  BYPRODUCTS "${generated}/build_info.hpp"
  VERBATIM)

add_library(parasol_experiments STATIC
  config/cluster_settings.cpp
  config/declarations.cpp
  config/measured_cluster.cpp
  config/resolve.cpp
  config/resolver.cpp
  config/spells.cpp
  config/toml_settings.cpp
  models/mlp.cpp
  models/problems.cpp
  runs/data_source.cpp
  runs/experiment.cpp
  runs/identity.cpp
  runs/inputs.cpp
  runs/provenance.cpp
  runs/runs.cpp)
add_dependencies(parasol_experiments parasol_build_info)
target_include_directories(parasol_experiments PRIVATE "${generated}")
target_link_libraries(parasol_experiments
  PUBLIC parasol_actors
  PRIVATE tomlplusplus::tomlplusplus Boost::headers)
target_precompile_headers(parasol_experiments REUSE_FROM parasol_optimizers)

add_library(parasol_cli OBJECT
  cli/arguments.cpp
  cli/display.cpp
  cli/main.cpp
  cli/rules_command.cpp
  cli/signals.cpp
  cli/training_commands.cpp)
target_link_libraries(parasol_cli PUBLIC parasol_experiments Boost::program_options)
target_precompile_headers(parasol_cli REUSE_FROM parasol_optimizers)

# The sources are in a library because an executable is compiled with flags that would not fit the
# precompiled header.
add_executable(parasol)
target_link_libraries(parasol PRIVATE parasol_cli parasol_rules)
