cmake_minimum_required(VERSION 3.22)
project(parasol VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "A laboratory for distributed optimizers")

option(PARASOL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

list(PREPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Environment)
include(Dependencies)
include(Cuda)
include(Parts)

add_subdirectory(optimizers)
add_subdirectory(data)
add_subdirectory(actors)
add_subdirectory(experiments)

include(Export)
if(PROJECT_IS_TOP_LEVEL)
  include(Install)
  include(Packaging)
endif()

if(PARASOL_TESTS)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(benchmarks)
endif()
